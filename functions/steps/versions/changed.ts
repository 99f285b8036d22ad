// Which nodes a run has built or tried from other code than its new plan has.
import { join } from "node:path";
import type { Fingerprints } from "../../dbt/fingerprints/code.ts";
import { compiledFingerprints } from "../../dbt/fingerprints/compiled.ts";
import { Graph } from "../../dbt/graph.ts";
import { outcomeOf } from "../../dbt/ledger.ts";
import { readManifest } from "../../dbt/manifest.ts";
import { countedNodes } from "../../dbt/plan.ts";
import { faultError } from "../../dbt/process/planning.ts";
import type { DbtSession } from "../../dbt/process/session.ts";
import { exactSet, writeStateDir } from "../../dbt/run-results.ts";
import { PermanentError } from "../../lib/errors.ts";
import type { StepContext } from "../../runner/step.ts";
import type { BuildState } from "../../runs/build-state.ts";
import { withAllFingerprints } from "./older-ledger.ts";
import type { PlannedRun } from "./plan-run.ts";

export interface ChangedNodes {
  /** Their own code or compiled SQL has changed, or they are new to the plan. */
  edited: string[];
  /** Nothing shows that they are unchanged, so they are built again too. */
  unknown: string[];
}

export async function changedNodes(
  context: StepContext,
  dbt: DbtSession,
  earlier: BuildState,
  planned: PlannedRun,
): Promise<ChangedNodes> {
  if (earlier.ledger.invocations.length === 0) return { edited: [], unknown: [] };
  const { plan, code } = planned;
  const { ledger } = await withAllFingerprints(context, earlier, planned);
  const wasPlanned = new Set(earlier.plan.planned);
  const edited = plan.planned.filter((id) => {
    const built = ledger.nodes.get(id)?.code;
    return built === undefined ? !wasPlanned.has(id) : built !== plan.code?.[id];
  });

  const rebuilt = new Graph(plan.graph).withDescendants(edited);
  const standing = countedNodes(plan).filter(
    (id) => !rebuilt.has(id) && outcomeOf(ledger, id) === "succeeded",
  );
  const before = (id: string): string | undefined => ledger.nodes.get(id)?.compiled;
  const now = await compile(context, dbt, planned, standing.filter(before));
  const isUnknown = (id: string): boolean =>
    ledger.nodes.get(id)?.code === undefined ||
    (!now[id] && (before(id) !== undefined || code.needsCompiling(id)));
  return {
    edited: [...edited, ...standing.filter((id) => now[id] && now[id] !== before(id))],
    unknown: standing.filter(isUnknown),
  };
}

/** Gives nothing when the SQL no longer compiles. The build then says why. */
async function compile(
  { config }: StepContext,
  dbt: DbtSession,
  { code }: PlannedRun,
  ids: string[],
): Promise<Fingerprints> {
  if (ids.length === 0) return {};
  const stateDir = await writeStateDir(join(dbt.workDir, "compare"), exactSet(ids));
  const outcome = await dbt.run({ kind: "compile", stateDir });
  if (outcome.fault) {
    const error = faultError(outcome, config.retry);
    if (error instanceof PermanentError) return {};
    throw error;
  }
  return compiledFingerprints(await readManifest(join(outcome.targetPath, "manifest.json")), code, ids);
}
