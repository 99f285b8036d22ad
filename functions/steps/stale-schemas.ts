import type { StaleSchemasConfig } from "../config/cleanup.ts";
import { surveyStaleSchemas } from "../warehouse/cleanup-survey.ts";
import { cleanUp } from "./clean-up.ts";
import type { Step } from "./step.ts";

export const step: Step = {
  skip: ({ config }) =>
    config.cleanup?.stale_schemas ? undefined : "cleanup.stale_schemas is not configured",
  run(context) {
    const config = context.config.cleanup?.stale_schemas as StaleSchemasConfig;
    return cleanUp(context, {
      noun: "stale schema",
      drop: config.drop,
      survey: (scene) => surveyStaleSchemas(scene, config),
    });
  },
};
