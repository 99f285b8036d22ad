import type { OrphansConfig } from "../config/cleanup.ts";
import { surveyOrphans } from "../warehouse/cleanup-survey.ts";
import { cleanUp } from "./clean-up.ts";
import type { Step } from "./step.ts";

export const step: Step = {
  skip: ({ config }) => (config.cleanup?.orphans ? undefined : "cleanup.orphans is not configured"),
  run(context) {
    const config = context.config.cleanup?.orphans as OrphansConfig;
    return cleanUp(context, {
      noun: "orphaned table",
      drop: config.drop,
      survey: (scene) => surveyOrphans(scene, config),
    });
  },
};
