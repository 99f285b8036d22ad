// How a run stands, from its record and its ledger alone. Neither dbt's exit code nor the workflow has a say.
import { outcomeOf } from "../dbt/ledger.ts";
import { countedNodes } from "../dbt/plan.ts";
import type { BuildState, RunWork } from "../runs/build-state.ts";
import { hasData, hasFailedStep, type RunRecord, type RunStatus } from "../runs/record.ts";
import { failsTheRun } from "../runs/waits.ts";

export type RunPath = "full_build" | "partial_plus_projection" | "partial_only";

/** The status that the run has if it ends now. */
export function verdictOf(run: RunRecord, pending: RunWork | undefined): RunStatus {
  const { halt, request } = run;
  // A mistyped --rebuild changed nothing, so it must not turn a successful run into a failed one.
  if (halt?.bad_config && request.was && hasData(request.was)) return request.was;
  if (halt && request.step === undefined) return halt.status;
  const isStillWaiting = run.waits.some((wait) => wait.state === "waiting" || failsTheRun(wait));
  if (!pending?.complete || isStillWaiting || pending.caveats.some(({ fails }) => fails)) return "failed";
  return hasFailedStep(run) || pending.caveats.some(({ degrades }) => degrades) ? "degraded" : "succeeded";
}

export function pathOf(run: RunRecord, buildState: BuildState | undefined): RunPath {
  const delayed = run.waits.filter((wait) => wait.kind === "source" && wait.delayed);
  if (!buildState || delayed.length === 0) return "full_build";
  const lateNodes = countedNodes(
    buildState.plan,
    delayed.flatMap(({ name }) => buildState.plan.holds[name]?.held ?? []),
  );
  return lateNodes.every((id) => outcomeOf(buildState.ledger, id) === "succeeded")
    ? "partial_plus_projection"
    : "partial_only";
}
