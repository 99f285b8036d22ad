// Builds all that is still to build and not blocked, in one dbt process.

import { join } from "node:path";
import { type Invocation, invocationFormat, isGoodStatus, outcomeOf } from "../dbt/ledger.ts";
import { type NextProcess, nextProcess } from "../dbt/microbatch.ts";
import { countedNodes } from "../dbt/plan.ts";
import type { DbtSession } from "../dbt/process/session.ts";
import { Progress } from "../dbt/progress.ts";
import { exactSet, readRunResults, writeStateDir } from "../dbt/run-results.ts";
import { count, formatNumber, listSome } from "../lib/text.ts";
import { isoTime } from "../ports/clock.ts";
import type { DbtCommand } from "../ports/dbt.ts";
import type { Step, StepContext, StepResult } from "../runner/step.ts";
import { checkOldRows } from "../runs/appends/old-rows.ts";
import { type BuildState, pendingWorkOf, requireBuildState } from "../runs/build-state.ts";
import { checkUpstream, noteBuilding, recordLeftovers } from "../runs/caveats/upstream.ts";
import { noteBuilt } from "../runs/job-state.ts";
import { invocationKey } from "../runs/keys.ts";
import { readInvocationResults, saveMergedResults } from "../runs/merged-results.ts";
import { writeDocument } from "../store/documents.ts";
import { type GuardedBuild, guardAppends, settleAppends } from "./build/append-guard.ts";
import { mayHaveLeftQueries, stopQueries } from "./build/orphaned-queries.ts";
import { noteSourceVersions } from "./build/source-versions.ts";
import { chooseByDate, noteDatedBuild, syncDates } from "./dates/build.ts";
import { checkAwsCosts } from "./shared/aws-costs.ts";
import { PacedSaver } from "./shared/paced-saver.ts";
import { BuiltCode } from "./versions/built-code.ts";
import { readProject } from "./versions/plan-run.ts";
import { replanIfEdited } from "./versions/replan.ts";
import { saveLastGood } from "./versions/save-last-good.ts";

export const step: Step = {
  async run(context) {
    if (await replanIfEdited(context)) return report(context, []);
    // Another job may have failed while this one waited for the dbt lock.
    const { plan } = await requireBuildState(context.services.store, context.run);
    await checkUpstream(context, plan);
    await checkAwsCosts(context, plan);
    await syncDates(context);
    const { buildState, next } = await chooseNext(context);
    const { ids } = next;
    if (ids.length > 0) {
      const last = buildState.ledger.invocations.findLast(({ without_dbt }) => !without_dbt);
      if (last && mayHaveLeftQueries(last)) await stopQueries(context, last);
      await noteSourceVersions(context, buildState.plan, ids);
      await checkOldRows(context, buildState, ids);
      const guarded = await guardAppends(context, buildState, ids);
      await context.withDbt(async (dbt) =>
        invoke(context, dbt, buildState, ids, guarded, await commandFor(context, dbt, guarded.ids, next)),
      );
      await checkAwsCosts(context, plan, ids);
    }
    await syncDates(context);
    return report(context, ids);
  },
};

async function chooseNext(context: StepContext): Promise<{ buildState: BuildState; next: NextProcess }> {
  const before = await requireBuildState(context.services.store, context.run);
  const entries = context.run.ledger.length;
  const chosen = await chooseByDate(context, before, pendingWorkOf(context, before).build);
  // The models that it skipped are now in the ledger.
  const buildState =
    context.run.ledger.length === entries
      ? before
      : await requireBuildState(context.services.store, context.run);
  const setting = { nowMs: context.clock.nowMs(), fullRefresh: context.job.dbt.full_refresh };
  return { buildState, next: nextProcess(buildState.plan, buildState.ledger, chosen, setting) };
}

async function commandFor(
  context: StepContext,
  dbt: DbtSession,
  ids: string[],
  { gap, eventTime }: NextProcess,
): Promise<DbtCommand> {
  const folder = join(dbt.workDir, "state");
  const failed = gap?.retryOf
    ? await readInvocationResults(context.services.store, context.run, gap.retryOf, context.services.redact)
    : undefined;
  const row = failed?.results.find(({ unique_id }) => unique_id === gap?.id);
  // dbt retries single batches only when some succeeded and some failed.
  if (failed && row?.batch_results?.successful.length && row.batch_results.failed.length) {
    // Under a full refresh, the first retried batch would replace the table and all the others with it.
    const args = { ...failed.args, full_refresh: false };
    return { kind: "retry", stateDir: await writeStateDir(folder, { ...failed, args, results: [row] }) };
  }
  return { kind: "build", stateDir: await writeStateDir(folder, exactSet(ids)), eventTime };
}

async function invoke(
  context: StepContext,
  dbt: DbtSession,
  state: BuildState,
  intended: string[],
  guarded: GuardedBuild,
  command: DbtCommand,
): Promise<void> {
  const { key, services, log } = context;
  const { plan } = state;
  const now = (): string => isoTime(context.clock.nowMs());
  const invocation: Invocation = {
    key,
    intended,
    target: plan.target,
    dbt_invocation_id: null,
    started_at: now(),
    saved_at: now(),
    ended_at: null,
    nodes: { ...guarded.reports },
    fault: null,
  };
  if (countedNodes(plan, guarded.ids).length === 0) {
    invocation.without_dbt = true;
    invocation.ended_at = now();
  }
  const builtCode = new BuiltCode(context, invocation, plan, await readProject(context));
  const saver = new PacedSaver(services, log, () => {
    invocation.saved_at = now();
    return writeDocument(services.store, invocationKey(context.run, key), invocationFormat, invocation);
  });

  // The intent is on record before dbt starts, so that a kill at any moment leaves its nodes still to build.
  await noteBuilt(services, context.run);
  await noteBuilding(context);
  await noteDatedBuild(context, plan, guarded.ids, command);
  await saver.saveNow();
  await context.update(({ ledger }) => {
    if (!ledger.some((entry) => entry.kind === "build" && entry.key === key))
      ledger.push({ kind: "build", key });
  });

  if (invocation.without_dbt) return saver.stop();

  const progress = new Progress(invocation, plan.graph);
  try {
    const outcome = await dbt.run(command, (event, targetPath) => {
      builtCode.take(event, targetPath, () => saver.saveSoon());
      progress.stopping = dbt.signal.aborted;
      if (progress.take(event, now)) saver.saveSoon();
    });
    progress.reconcile((await readRunResults(outcome.targetPath))?.results ?? [], now());
    await builtCode.finish(outcome.targetPath);
    const hasFailedNode = Object.values(invocation.nodes).some(
      ({ status }) => !isGoodStatus(status) && status !== "skipped",
    );
    // Before 1.9, dbt leaves a failed hook out of its results, and only the exit code tells.
    const unexplained = {
      message: "dbt failed, though none of its nodes did. See its log for a failed hook.",
      killed: false,
    };
    invocation.fault = outcome.fault ?? (outcome.code !== 0 && !hasFailedNode ? unexplained : null);
    invocation.ended_at = now();
    await settleAppends(context, state, invocation);
    await saver.saveNow();
    for (const name of ["run_results.json", "manifest.json"]) await dbt.keep(outcome, name);
  } finally {
    await saver.stop();
  }
}

async function report(context: StepContext, ids: string[]): Promise<StepResult> {
  const buildState = await requireBuildState(context.services.store, context.run);
  await recordLeftovers(context, buildState);
  await saveMergedResults(context, buildState);
  await saveLastGood(context, buildState);
  const { plan, ledger } = buildState;
  const builtOf = (nodes: string[]): number =>
    countedNodes(plan, nodes).filter((id) => outcomeOf(ledger, id) === "succeeded").length;
  const open = pendingWorkOf(context, buildState).failures.filter(({ state }) => state !== "recovered");
  const failed = open.map(
    (failure) =>
      `${plan.graph[failure.unique_id]?.name ?? failure.unique_id} (${failure.class}: ${failure.reason})`,
  );
  const total = `${formatNumber(builtOf(plan.planned))} of ${count(countedNodes(plan).length, "node")} done`;
  return {
    status: open.length > 0 ? "failed" : "succeeded",
    detail: open.length > 0 ? `${total}; failed: ${listSome(failed)}` : total,
    data: { invocation: context.key, intended: countedNodes(plan, ids).length, built: builtOf(ids) },
  };
}
