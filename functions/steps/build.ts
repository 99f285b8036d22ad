// Builds all that is still to build and not blocked, in one dbt process.

import { join } from "node:path";
import { type Invocation, invocationFormat, isGoodStatus, outcomeOf, reusedNodes } from "../dbt/ledger.ts";
import { type NextProcess, nextProcess } from "../dbt/microbatch.ts";
import { countedNodes, type Plan } from "../dbt/plan.ts";
import type { DbtSession } from "../dbt/process/session.ts";
import { Progress } from "../dbt/progress.ts";
import { exactSet, type ResultRow, readRunResults, writeStateDir } from "../dbt/run-results.ts";
import { count, formatNumber, listSome } from "../lib/text.ts";
import { isoTime } from "../ports/clock.ts";
import type { DbtCommand } from "../ports/dbt.ts";
import type { Step, StepContext, StepResult } from "../runner/step.ts";
import { checkOldRows } from "../runs/appends/old-rows.ts";
import { type BuildState, pendingWorkOf, requireBuildState } from "../runs/build-state.ts";
import { checkUpstream, noteBuilding, recordLeftovers } from "../runs/caveats/upstream.ts";
import { noteBuilt } from "../runs/job-state.ts";
import { invocationKey } from "../runs/keys.ts";
import { unbuiltNodes } from "../runs/last-good.ts";
import { readInvocationResults, saveMergedResults } from "../runs/merged-results.ts";
import { writeDocument } from "../store/documents.ts";
import { type GuardedBuild, guardAppends, settleAppends } from "./build/append-guard.ts";
import { mayHaveLeftQueries, stopQueries } from "./build/orphaned-queries.ts";
import { noteSourceVersions } from "./build/source-versions.ts";
import { chooseByDate, noteDatedBuild, syncDates } from "./dates/build.ts";
import { beginRecording } from "./reuse/record.ts";
import { reuseUnchanged } from "./reuse/reuse.ts";
import { checkAwsCosts } from "./shared/aws-costs.ts";
import { PacedSaver } from "./shared/paced-saver.ts";
import { BuiltCode } from "./versions/built-code.ts";
import { readProject } from "./versions/plan-run.ts";
import { replanIfEdited } from "./versions/replan.ts";
import { saveLastGood } from "./versions/save-last-good.ts";

export const step: Step = {
  async run(context) {
    const { store } = context.services;
    const loaded = await requireBuildState(store, context.run);
    if (await replanIfEdited(context, loaded))
      return report(context, await requireBuildState(store, context.run), []);
    const { plan } = loaded;
    // Another job may have failed while this one waited for the dbt lock.
    await checkUpstream(context, plan);
    await checkAwsCosts(context, plan);
    await syncDates(context, plan);
    const { ids, warning } = await context.withDbt((dbt) => buildPending(context, dbt, plan));
    if (ids.length > 0) await checkAwsCosts(context, plan, ids);
    await syncDates(context, plan);
    return report(context, await requireBuildState(store, context.run, plan), ids, warning);
  },
};

/** Gives the nodes that were left to dbt. */
async function buildPending(
  context: StepContext,
  dbt: DbtSession,
  plan: Plan,
): Promise<{ ids: string[]; warning?: string }> {
  const load = (): Promise<BuildState> => requireBuildState(context.services.store, context.run, plan);
  let entries = context.run.ledger.length;
  let state = await load();
  /** What is reused, or skipped for its date, enters the ledger. */
  const refresh = async (): Promise<boolean> => {
    if (context.run.ledger.length === entries) return false;
    entries = context.run.ledger.length;
    state = await load();
    return true;
  };
  let due = pendingWorkOf(context, state).build;
  if (due.length === 0) return { ids: [] };
  const last = state.ledger.invocations.findLast(({ without_dbt }) => !without_dbt);
  if (last && mayHaveLeftQueries(last)) await stopQueries(context, last);

  const wereDue = due;
  const reuse = await reuseUnchanged(context, dbt, state, due);
  if (await refresh()) due = pendingWorkOf(context, state).build;
  const chosen = await chooseByDate(context, state, due);
  await refresh();
  const setting = { nowMs: context.clock.nowMs(), fullRefresh: context.job.dbt.full_refresh };
  const next = nextProcess(plan, state.ledger, chosen, setting);
  const { ids } = next;
  // A resume also asks whether the sources of what was reused have changed.
  if (unbuiltNodes(state).length > 0 || ids.length > 0)
    await noteSourceVersions(context, plan, reuse ? wereDue : ids, reuse?.versions);
  if (ids.length === 0) return { ids };

  await checkOldRows(context, state, ids);
  const guarded = await guardAppends(context, state, ids);
  const record = reuse && (await beginRecording(context, reuse, guarded.ids));
  const command = await commandFor(context, dbt, guarded.ids, next);
  const result = await invoke(context, dbt, state, ids, guarded, command);
  if (result) await record?.(result.invocation, result.rows);
  return { ids, warning: reuse?.warning };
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
): Promise<{ invocation: Invocation; rows: ResultRow[] } | undefined> {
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

  if (invocation.without_dbt) {
    await saver.stop();
    return undefined;
  }

  const progress = new Progress(invocation, plan.graph);
  try {
    const outcome = await dbt.run(command, (event, targetPath) => {
      builtCode.take(event, targetPath, () => saver.saveSoon());
      progress.stopping = dbt.signal.aborted;
      if (progress.take(event, now)) saver.saveSoon();
    });
    const rows = (await readRunResults(outcome.targetPath))?.results ?? [];
    progress.reconcile(rows, now(), services.redact);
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
    return { invocation, rows };
  } finally {
    await saver.stop();
  }
}

async function report(
  context: StepContext,
  buildState: BuildState,
  ids: string[],
  warning?: string,
): Promise<StepResult> {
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
  const reused = reusedNodes(ledger).length;
  const done = reused > 0 ? `${total}, ${formatNumber(reused)} reused` : total;
  const detail = open.length > 0 ? `${done}; failed: ${listSome(failed)}` : done;
  return {
    status: open.length > 0 ? "failed" : warning ? "warning" : "succeeded",
    detail: warning ? `${detail}. ${warning}` : detail,
    data: { invocation: context.key, intended: countedNodes(plan, ids).length, built: builtOf(ids) },
  };
}
