import type { StaleSchemasConfig } from "../config/steps/cleanup.ts";
import { surveyStaleSchemas } from "../features/cleanup/survey.ts";
import type { Step } from "../runner/step.ts";
import { cleanUp } from "./shared/clean-up.ts";
import { skipWithoutCatalog } from "./shared/needs-catalog.ts";

export const step: Step = {
  skip: (context) =>
    context.config.cleanup?.stale_schemas
      ? skipWithoutCatalog(context)
      : "cleanup.stale_schemas is not configured",
  run(context) {
    const config = context.config.cleanup?.stale_schemas as StaleSchemasConfig;
    return cleanUp(context, {
      noun: "stale schema",
      drop: config.drop,
      survey: (cleanupContext) => surveyStaleSchemas(cleanupContext, config),
    });
  },
};
