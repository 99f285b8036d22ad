// Reuse in one build step: what needs no build enters the ledger as done, so that it is no longer pending.
import { isBackfill } from "../../config/jobs.ts";
import { type Invocation, invocationFormat } from "../../dbt/ledger.ts";
import type { DbtSession } from "../../dbt/process/session.ts";
import type { ReuseDecision, ReuseReason } from "../../dbt/reuse/decision.ts";
import { hasReuse, recordKey } from "../../dbt/reuse/last-success.ts";
import { isoTime } from "../../ports/clock.ts";
import type { StepContext } from "../../runner/step.ts";
import type { BuildState } from "../../runs/build-state.ts";
import { readDates } from "../../runs/dates/record.ts";
import { isPastRun } from "../../runs/dates/sync.ts";
import { noteBuilt } from "../../runs/job-state.ts";
import { invocationKey } from "../../runs/keys.ts";
import { readRunReuse, runReuseFormat, runReuseKey } from "../../runs/reuse/decisions.ts";
import { forgetBuilds, readFingerprints } from "../../runs/reuse/fingerprints.ts";
import { writeDocument } from "../../store/documents.ts";
import { compareCompiledSql } from "./compiled.ts";
import { compareWithWarehouse, decisionsOf, type ReuseAnswer, type ReuseQuestion } from "./decide.ts";
import {
  buildAllIfHooksCannotRunFirst,
  cheapestNode,
  hasHooks,
  mustRunHooksFirst,
  runHooksWith,
} from "./hooks.ts";

export interface DecidedReuse extends ReuseQuestion, ReuseAnswer {
  /** Why the stored fingerprints could not be read. Having none is only logged, since every first night has none. */
  warning?: string;
}

type WholeRunCause = Extract<ReuseReason, { kind: "whole-run" }>["cause"];

async function wholeRunCause(context: StepContext): Promise<WholeRunCause | undefined> {
  const { run, job } = context;
  if (isBackfill(run.job)) return "backfill";
  if (job.dbt.full_refresh) return "full-refresh";
  if (run.request.rebuild.length > 0) return "rebuild";
  return (await isPastRun(context)) ? "past-date" : undefined;
}

/** Call it under the dbt lock, with the pending nodes. Undefined when reuse is off. */
export async function reuseUnchanged(
  context: StepContext,
  dbt: DbtSession,
  { plan, ledger }: BuildState,
  due: string[],
): Promise<DecidedReuse | undefined> {
  const { run, config, services, clock, log, warehouse } = context;
  if (run.mode !== "prod") return undefined;
  if (!hasReuse(plan)) {
    await forgetBuilds(
      services.store,
      plan.target,
      due.map((id) => recordKey(plan, id)),
    );
    return undefined;
  }
  const { records, problem } = await readFingerprints(services.store, plan.target);
  if (problem) log({ severity: "WARNING", message: problem.message });
  const cause = (await wholeRunCause(context)) ?? (problem?.isDamaged ? "damaged-fingerprints" : undefined);
  const { unrestored } = await readDates(services.store, plan.target);
  const forced = (id: string): ReuseReason | undefined => {
    const { report, invalidated } = ledger.nodes.get(id) ?? {};
    if (cause) return { kind: "whole-run", cause };
    if (unrestored[id]) return { kind: "unrestored" };
    return report || invalidated ? { kind: "again" } : undefined;
  };
  const question: ReuseQuestion = {
    ...{ plan, due, records, warehouse, forced },
    ...{ config: config.reuse, runDate: run.run_date, nowMs: clock.nowMs() },
  };

  let answer = await compareWithWarehouse(question);
  buildAllIfHooksCannotRunFirst(plan, answer);
  let hooks: Invocation["nodes"] | undefined;
  const first = cheapestNode(plan, answer.set.reusable);
  if (first && mustRunHooksFirst(plan, answer)) {
    log({
      severity: "INFO",
      message: "Running the project's hooks first, since they may change what the models read",
    });
    hooks = await runHooksWith(dbt, plan, first, () => isoTime(clock.nowMs()));
    if (hooks) answer = await compareWithWarehouse(question);
    else answer.set.add(() => ({ kind: "whole-run", cause: "start-hooks" }));
  }
  const { set } = answer;
  await compareCompiledSql(question, set, dbt);
  const haveHooksRun = hooks || ledger.invocations.some(({ without_dbt }) => !without_dbt);
  if (hasHooks(plan) && !haveHooksRun && set.reusable.length === set.reasons.size)
    set.add((id) => (id === first ? { kind: "runs-hooks" } : undefined));
  set.keepOrder(answer.withoutRef);

  const decisions = decisionsOf(question, set);
  const withHooks = hooks && decisions.get(first ?? "");
  if (withHooks?.reason.kind === "unchanged") withHooks.reason.ran_hooks = true;
  await saveDecisions(context, decisions);
  if (!config.reuse.audit && set.reusable.length > 0)
    await noteReused(context, question, set.reusable, hooks);
  return { ...question, ...answer, warning: problem?.isDamaged ? problem.message : undefined };
}

/** A retry doesn't replace the reason for which a node was first built. */
async function saveDecisions(
  { services: { store, redact }, run }: StepContext,
  decisions: Map<string, ReuseDecision>,
): Promise<void> {
  // A warehouse's error can hold a secret.
  const masked = (decision: ReuseDecision): ReuseDecision =>
    "why" in decision.reason
      ? { ...decision, reason: { ...decision.reason, why: redact(decision.reason.why) } }
      : decision;
  const stored = (await readRunReuse(store, run)) ?? { nodes: {} };
  for (const [id, decision] of decisions) {
    const isRetry = ["again", "no-record", "upstream"].includes(decision.reason.kind);
    if (!isRetry || stored.nodes[id]?.outcome !== "built") stored.nodes[id] = masked(decision);
  }
  await writeDocument(store, runReuseKey(run), runReuseFormat, stored);
}

async function noteReused(
  context: StepContext,
  { plan, records }: ReuseQuestion,
  ids: string[],
  hooks: Invocation["nodes"] = {},
): Promise<void> {
  const { services, run, clock } = context;
  const [key, now] = [`${context.key}-reused`, isoTime(clock.nowMs())];
  const [nodes, code, compiled]: [Invocation["nodes"], Record<string, string>, Record<string, string>] = [
    { ...hooks },
    {},
    {},
  ];
  const varying = new Set(plan.reuse.compile);
  for (const id of ids) {
    const last = records.get(recordKey(plan, id));
    if (!last) continue;
    const { status, message, failures, built_at, folder } = last;
    nodes[id] = { status, message, failures, finished_at: now, reused: { built_at, folder } };
    code[id] = plan.code?.[id] ?? "";
    // A resume compares it too, except for SQL that follows its own table.
    if (last.compiled && varying.has(id) && plan.graph[id]?.materialized !== "incremental")
      compiled[id] = last.compiled;
  }
  await noteBuilt(services, run);
  await writeDocument(services.store, invocationKey(run, key), invocationFormat, {
    ...{
      key,
      nodes,
      code,
      compiled,
      intended: ids,
      target: plan.target,
      dbt_invocation_id: null,
      fault: null,
    },
    ...{ started_at: now, saved_at: now, ended_at: now, without_dbt: true },
  });
  await context.update(({ ledger }) => {
    if (!ledger.some((entry) => entry.kind === "build" && entry.key === key))
      ledger.push({ kind: "build", key });
  });
}
