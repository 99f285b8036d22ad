import type { OrphansConfig } from "../config/steps/cleanup.ts";
import { surveyOrphans } from "../features/cleanup/survey.ts";
import type { Step } from "../runner/step.ts";
import { cleanUp } from "./shared/clean-up.ts";
import { skipWithoutCatalog } from "./shared/needs-catalog.ts";

export const step: Step = {
  skip: (context) =>
    context.config.cleanup?.orphans ? skipWithoutCatalog(context) : "cleanup.orphans is not configured",
  run(context) {
    const config = context.config.cleanup?.orphans as OrphansConfig;
    return cleanUp(context, {
      noun: "orphaned table",
      drop: config.drop,
      survey: (cleanupContext) => surveyOrphans(cleanupContext, config),
    });
  },
};
