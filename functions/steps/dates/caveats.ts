// Gives runs the caveats that follow from the record of dates. All of it happens under the dbt lock.
import { isDeepStrictEqual } from "node:util";
import { jobNames } from "../../config/job-settings.ts";
import { isBackfill } from "../../config/jobs.ts";
import type { Ledger } from "../../dbt/ledger.ts";
import type { Plan } from "../../dbt/plan.ts";
import { loadBuildState, pendingWorkOf, readPlan } from "../../runs/build-state.ts";
import { recordCaveats } from "../../runs/caveats/record.ts";
import { readRecordedCaveats, updateRecordedCaveats } from "../../runs/caveats/stored.ts";
import { contextOf, type RunContext } from "../../runs/context.ts";
import { missingDatesCaveats, needsRestoring, unrestoredCaveats } from "../../runs/dates/caveats.ts";
import type { TargetDates } from "../../runs/dates/record.ts";
import { newestRun } from "../../runs/dates/sync.ts";
import { runId } from "../../runs/keys.ts";
import { hasData, type RunRecord, refOf } from "../../runs/record.ts";
import type { Services } from "../../runs/services.ts";
import { verdictOf } from "../../status/verdict.ts";
import { checkBehind } from "./behind.ts";

/** Whether the run's caveats changed. Its plan is read only if it may have any. */
async function tell(
  { store }: Services,
  run: RunRecord,
  dates: TargetDates,
  planInTarget: () => Promise<Plan | undefined>,
): Promise<boolean> {
  const before = (await readRecordedCaveats(store, run)).found.unrestored ?? [];
  if (before.length === 0 && !needsRestoring(dates)) return false;
  const plan = await planInTarget();
  if (!plan) return false;
  const unrestored = unrestoredCaveats(dates, plan, run.job);
  if (isDeepStrictEqual(before, unrestored)) return false;
  await updateRecordedCaveats(store, run, ({ found }) => ({ found: { ...found, unrestored } }));
  return true;
}

async function judgeAgain(services: Services, run: RunRecord): Promise<void> {
  const context = contextOf(services, refOf(run), run);
  const state = await loadBuildState(services.store, run);
  const pending = state && pendingWorkOf(context, state);
  await context.update((draft) => {
    if (draft.attempt !== run.attempt) return;
    draft.status = verdictOf(run, pending) === "succeeded" ? "succeeded" : "degraded";
    draft.has_caveats = pending?.caveats.some(({ kind }) => kind !== "test-warning");
  });
}

/** Tells this run, and each job's newest, which of their tables are not restored. A "ready" must not outlive them. */
export async function shareUnrestored(context: RunContext, plan: Plan, dates: TargetDates): Promise<void> {
  const { services, run, config } = context;
  if (!isBackfill(run.job)) await tell(services, run, dates, async () => plan);
  for (const job of jobNames(config)) {
    const other = await newestRun(services, job);
    const attempt = other?.plan?.attempt;
    if (!other || attempt === undefined || runId(other) === runId(run)) continue;
    const hasChanged = await tell(services, other, dates, async () => {
      const theirs = await readPlan(services.store, other, attempt);
      return (theirs.target ?? plan.target) === plan.target ? theirs : undefined;
    });
    if (hasChanged && other.ended_at !== null && hasData(other.status)) await judgeAgain(services, other);
  }
}

export async function recordDateCaveats(
  context: RunContext,
  state: { plan: Plan; ledger: Ledger },
  recorded: TargetDates,
): Promise<void> {
  const { run, job } = context;
  const dates = needsRestoring(recorded) ? await checkBehind(context, state.plan, "after") : recorded;
  await shareUnrestored(context, state.plan, dates);
  // A backfill answers for its own dates only.
  if (!isBackfill(run.job))
    await recordCaveats(context, "dates", missingDatesCaveats(dates, state, run, job.dbt.full_refresh));
}
