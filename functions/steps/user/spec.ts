import type { UserStep } from "../../config/steps/user-steps.ts";
import type { WorkSpec } from "../../runner/step.ts";

/** A user's step runs in the job, where their scripts, packages and secrets are. */
export function userStepSpec(step: UserStep): WorkSpec {
  const afterSuccess = step.when === "after-build" && step.repeatable ? "per-build" : "never";
  return {
    kind: "work",
    name: step.name,
    runtime: "job",
    account: "dbt",
    timeoutSeconds: Math.ceil(step.timeout.ms / 1000) + 600,
    again: step.when === "on-failure" ? "always" : afterSuccess,
    blocking: step.when !== "on-failure" && (step.blocking ?? step.when === "before-build"),
    unrepeatable: !step.repeatable,
    usesDbt: step.dbt !== undefined,
    external: true,
    optional: true,
    load: async () => ({ step: (await import("./step.ts")).userStep(step) }),
  };
}
