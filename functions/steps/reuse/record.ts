// Around one dbt build: reads versions before and after it, and stores the fingerprints of what succeeded.
import { digest } from "../../dbt/fingerprints/digest.ts";
import { Graph } from "../../dbt/graph.ts";
import { hasFailedHook, type Invocation, isGoodStatus, type NodeReport } from "../../dbt/ledger.ts";
import { countedNodes } from "../../dbt/plan.ts";
import { isUnsettled, versionsSeen } from "../../dbt/reuse/built.ts";
import {
  codeOf,
  inputsOf,
  knownVersion,
  type ReusePlan,
  recordKey,
  relationName,
} from "../../dbt/reuse/last-success.ts";
import type { ResultRow } from "../../dbt/run-results.ts";
import { messageOf } from "../../lib/errors.ts";
import { maskFields } from "../../lib/mask-fields.ts";
import type { StepContext } from "../../runner/step.ts";
import { invocationFolder, runId } from "../../runs/keys.ts";
import { type NodeRecords, writeFingerprints } from "../../runs/reuse/fingerprints.ts";
import { standardDialect } from "../../warehouse/dbt-show/dialect.ts";
import { resolveReads } from "../../warehouse/reads/inputs.ts";
import { type SqlReads, sqlReads } from "../../warehouse/reads/sql-reads.ts";
import { beginAudit } from "./audit.ts";
import { compiledSqlIn } from "./compiled.ts";
import { withNullKeys } from "./null-keys.ts";
import type { DecidedReuse } from "./reuse.ts";
import { Versions } from "./versions.ts";

/** Longer than any job's schedule, so that only what no job builds any more is dropped. */
const KEPT_PAST_MAX_AGE_MS = 35 * 86_400_000;
/** The warehouse's clock and dbt's may differ by this much. */
const CLOCK_MARGIN_MS = 2000;

export type FinishRecording = (invocation: Invocation, rows: ResultRow[]) => Promise<void>;

/** Call it just before dbt builds `ids`. A failure to store is only logged: the next night then builds more. */
export async function beginRecording(
  context: StepContext,
  reuse: DecidedReuse,
  ids: string[],
): Promise<FinishRecording> {
  const { plan, records, versions, hidden, config, nowMs } = reuse;
  const graph = new Graph(plan.graph);
  const building = new Set(countedNodes(plan, ids));
  const inputs = [...building].flatMap((id) => inputsOf(graph, id)).filter((id) => !building.has(id));
  await versions.readInputs(
    inputs,
    [...building].flatMap((id) => hidden.get(id) ?? []),
  );
  const ownTable = new Set([...plan.reuse.own_table, ...(plan.reuse.custom_merges ?? [])]);
  await versions.readOutputs(
    [...building].filter(
      (id) => ownTable.has(id) || records.get(recordKey(plan, id))?.unsettled || addsWithoutKey(plan, id),
    ),
  );
  const finishAudit = config.audit ? await beginAudit(context, reuse, building) : undefined;

  const save = (changed: NodeRecords): Promise<void> =>
    writeFingerprints(context.services.store, plan.target, changed).catch((error) =>
      context.log({ severity: "WARNING", message: `The fingerprints were not stored: ${messageOf(error)}` }),
    );
  const oldestMs = nowMs - config.max_age.ms - KEPT_PAST_MAX_AGE_MS;
  const kept: NodeRecords = new Map(
    [...records].filter(([, { built_at }]) => Date.parse(built_at) > oldestMs),
  );
  // Until dbt has reported on a node, its last success is in doubt, also after a kill.
  const forgotten = [...building].filter((id) => kept.delete(recordKey(plan, id)));
  if (forgotten.length > 0) await save(kept);

  return async (invocation, rows) => {
    // A job that is told to stop has only seconds left.
    if (context.signal.aborted) return;
    const after = new Versions(reuse.warehouse, plan, reuse.runDate);
    const made = await recordsOf(context, reuse, invocation, rows, after);
    for (const id of forgotten.filter((one) => invocation.nodes[one]?.status === "skipped")) {
      const last = records.get(recordKey(plan, id));
      if (last) kept.set(recordKey(plan, id), last);
    }
    await save(new Map([...kept, ...made]));
    await finishAudit?.(invocation, made, after);
  };
}

const addsWithoutKey = (plan: ReusePlan, id: string): boolean =>
  plan.graph[id]?.traits.includes("append-only") === true && !plan.reuse.always[id];

/** What its SQL reads beyond the graph, and whether it reads its own table. */
function readSql(
  plan: ReusePlan,
  graph: Graph,
  id: string,
  sql: string,
): { reads: SqlReads; readsItself: boolean } {
  const dialect = standardDialect(plan.reuse.adapter);
  const named = inputsOf(graph, id).flatMap((input) => plan.graph[input]?.relation ?? []);
  const own = plan.graph[id]?.relation;
  const withOwn = sqlReads(sql, dialect, named);
  const reads = own && withOwn.tables.length > 0 ? sqlReads(sql, dialect, [...named, own]) : withOwn;
  return { reads, readsItself: reads.tables.length < withOwn.tables.length };
}

async function recordsOf(
  context: StepContext,
  { plan, versions: before, definitions, warehouse }: DecidedReuse,
  invocation: Invocation,
  rows: ResultRow[],
  after: Versions,
): Promise<NodeRecords> {
  const { nodes } = invocation;
  const { redact } = context.services;
  // What ran after a failed hook may come out otherwise once the hook works.
  if (hasFailedHook(invocation)) return new Map();
  const graph = new Graph(plan.graph);
  const sql = compiledSqlIn(rows);
  const reportOf = (id: string): NodeReport => nodes[id] ?? { status: "skipped" };
  const hasNoQuery = (id: string): boolean => ["seed", "unit_test"].includes(graph.typeOf(id) ?? "");
  const built = countedNodes(plan, invocation.intended).filter(
    (id) =>
      isGoodStatus(reportOf(id).status) &&
      !reportOf(id).guard &&
      invocation.code?.[id] === plan.code?.[id] &&
      (sql.has(id) || hasNoQuery(id) || plan.reuse.always[id]),
  );
  const queries = new Map(
    built
      .filter((id) => sql.has(id) && !hasNoQuery(id) && plan.reuse.always[id]?.rule !== "python")
      .map((id) => [id, readSql(plan, graph, id, sql.get(id) ?? "")]),
  );
  // Its functions are judged on each later night.
  const resolved = await resolveReads(
    warehouse,
    Object.fromEntries([...queries].map(([id, { reads }]) => [id, { ...reads, functions: [] }])),
  );
  const outside = built.flatMap((id) => resolved[id]?.relations ?? []);
  const inputs = new Map(
    built.map((id) => [id, [...inputsOf(graph, id), ...(resolved[id]?.relations ?? []).map(relationName)]]),
  );
  await after.readOutputs(built);
  await after.readInputs(
    built.flatMap((id) => inputsOf(graph, id)),
    outside,
  );

  const wasOverwritten = (id: string): boolean => {
    const version = after.output(id);
    const finishedMs = Date.parse(reportOf(id).finished_at ?? "");
    return version.state === "known" && (version.changedAtMs ?? 0) > finishedMs + CLOCK_MARGIN_MS;
  };
  const seen = versionsSeen(plan, {
    ...{ inputs, wasOverwritten },
    before: (key) => before.input(key),
    after: (key) => after.input(key),
  });
  const [run, folder] = [runId(context.run), invocationFolder(context.run, invocation.key)];
  const ownTable = new Set(plan.reuse.own_table);
  const mayRepeatRows = new Set([
    ...(plan.reuse.custom_merges ?? []),
    ...(await withNullKeys(warehouse, plan, built, after)),
  ]);
  return new Map(
    built.map((id) => {
      const report = reportOf(id);
      const { status, message, failures, seconds, bytes_billed, slot_ms, finished_at } = report;
      const { reads, readsItself = false } = queries.get(id) ?? {};
      const unsettled = isUnsettled({
        followsOwnRows: readsItself || addsWithoutKey(plan, id) || mayRepeatRows.has(id),
        branches: ownTable.has(id) && plan.graph[id]?.materialized === "incremental",
        isFullRefresh: context.job.dbt.full_refresh,
        ...{ before: before.output(id), after: after.output(id), report },
      });
      const seenInputs = (inputs.get(id) ?? []).flatMap((key) => (seen(key) ? [[key, seen(key)]] : []));
      return [
        recordKey(plan, id),
        {
          ...{ run, folder, status, message, failures, seconds, bytes_billed, slot_ms },
          built_at: finished_at ?? invocation.saved_at,
          code: codeOf(plan, id),
          marks: plan.reuse.marks?.[id],
          compiled: sql.has(id) ? digest(sql.get(id)) : undefined,
          inputs: Object.fromEntries(seenInputs),
          output: wasOverwritten(id) ? undefined : knownVersion(after.output(id)),
          definitions: knownVersion(definitions),
          unsettled: unsettled || undefined,
          reads:
            reads?.varies || reads?.tables.length || reads?.functions.length
              ? maskFields(reads, redact)
              : undefined,
        },
      ];
    }),
  );
}
