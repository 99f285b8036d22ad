// A run's plan and ledger, loaded from the store.
import pLimit from "p-limit";
import * as z from "zod";
import type { Config } from "../config/schema.ts";
import { foldLedger, invocationFormat, type Ledger, type LedgerRecord } from "../dbt/ledger.ts";
import { computePendingWork, type PendingWork } from "../dbt/pending-work.ts";
import { type Plan, planFormat } from "../dbt/plan.ts";
import type { Store } from "../ports/store.ts";
import { defineFormat, requireDocument } from "../store/documents.ts";
import { invocationKey, type RunName, stateKey } from "./keys.ts";
import type { RunRecord } from "./record.ts";
import { closedSources } from "./waits.ts";

export interface BuildState {
  plan: Plan;
  ledger: Ledger;
  /** The build that is under way, if any. */
  liveKey?: string;
}

export const invalidatedFormat = defineFormat(1, { ids: z.array(z.string()) });

export const planKey = (run: RunName, attempt: number): string => stateKey(run, `plans/${attempt}.json`);
export const invalidatedKey = (run: RunName, attempt: number): string =>
  stateKey(run, `owed/${attempt}.json`);

export function readPlan(store: Store, run: RunName, attempt: number): Promise<Plan> {
  return requireDocument(store, planKey(run, attempt), planFormat);
}

/** Undefined until the run has a plan. */
export async function loadBuildState(store: Store, run: RunRecord): Promise<BuildState | undefined> {
  if (!run.plan) return undefined;
  const plan = await readPlan(store, run, run.plan.attempt);
  const last = run.ledger.findLast((entry) => entry.kind === "build");
  const claim = last && run.claims[last.key];
  const liveKey = claim && !claim.answer && run.ended_at === null ? last.key : undefined;

  const records = await pLimit(8).map(run.ledger, async (entry): Promise<LedgerRecord> => {
    if (entry.kind === "arrival")
      return { kind: "invalidate", ids: plan.holds[entry.source]?.held ?? [], resume: false };
    if (entry.kind === "resume") {
      const { ids } = await requireDocument(store, invalidatedKey(run, entry.attempt), invalidatedFormat);
      return { kind: "invalidate", ids, resume: true };
    }
    const invocation = await requireDocument(store, invocationKey(run, entry.key), invocationFormat);
    return { kind: "build", invocation, live: entry.key === liveKey && invocation.ended_at === null };
  });
  return { plan, ledger: foldLedger(records), liveKey };
}

export async function requireBuildState(store: Store, run: RunRecord): Promise<BuildState> {
  const buildState = await loadBuildState(store, run);
  if (!buildState) throw new Error("The run has no plan yet.");
  return buildState;
}

export function pendingWorkOf(
  { run, config }: { run: RunRecord; config: Config },
  { plan, ledger }: BuildState,
): PendingWork {
  return computePendingWork(plan, ledger, closedSources(run), config);
}
