// Enters in the record what a dbt process is about to change, and afterwards what it did.
import type { RetryConfig } from "../../config/retry.ts";
import { appendsEveryTime } from "../../dbt/appends/traits.ts";
import { type BatchSettings, isDated, standsAtDate } from "../../dbt/dates/facts.ts";
import {
  batchAt,
  dayOf,
  hourOf,
  overlaps,
  type Span,
  union,
  within,
  without,
} from "../../dbt/dates/spans.ts";
import { classifyFailure } from "../../dbt/failure-class.ts";
import { Graph, type GraphNode, reach } from "../../dbt/graph.ts";
import {
  type Invocation,
  isGoodStatus,
  isInTarget,
  type Ledger,
  type NodeReport,
  wasKilled,
} from "../../dbt/ledger.ts";
import type { Plan } from "../../dbt/plan.ts";
import type { ResultRow } from "../../dbt/run-results.ts";
import { noteOutOfOrder } from "./order.ts";
import { type ModelDates, modelIn, type TargetDates } from "./record.ts";

/** Ends the key of the invocation in which a run notes the models that it keeps from dbt. */
export const SKIPPED_SUFFIX = "-dates";

/** The current-state tables that are out of date once these nodes have changed. A view never is. */
function tablesBelow(graph: Graph, ids: string[]): string[] {
  const isCurrent = (id: string): boolean =>
    graph.nodes[id]?.dates?.kind === "current" && !appendsEveryTime(graph.nodes[id]);
  const children = (id: string): string[] => graph.childrenOf(id).filter(isCurrent);
  return [...reach(ids.flatMap(children), children)].filter(
    (id) => !["view", "ephemeral"].includes(graph.nodes[id]?.materialized ?? ""),
  );
}

export function noteTablesBelow(dates: TargetDates, plan: Plan, ids: string[], by: string): void {
  const graph = new Graph(plan.graph);
  for (const id of tablesBelow(graph, ids)) dates.unrestored[id] ??= { name: graph.nameOf(id), by };
}

/** Before dbt builds `ids` for a past date, so that a kill at any moment leaves the record on the safe side. */
export function notePastBuild(dates: TargetDates, plan: Plan, ids: string[], by: string, at: string): void {
  const graph = new Graph(plan.graph);
  const dated = ids.filter((id) => isDated(plan.graph[id]));
  noteTablesBelow(dates, plan, dated, by);
  noteOutOfOrder(dates, plan, ids, by, at);
  for (const id of ids.filter((id) => standsAtDate(plan.graph[id]) && !graph.isEphemeral(id)))
    dates.unrestored[id] = { name: graph.nameOf(id), by, at };
}

function noteHeld(model: ModelDates, spans: Span[]): void {
  model.held = union(model.held, spans);
  model.lacking = without(model.lacking, spans);
  model.failed = without(model.failed, spans);
  model.unsure = without(model.unsure, spans);
  model.behind &&= without(model.behind, spans);
}

export function noteDateHeld(dates: TargetDates, id: string, name: string, date: string): void {
  noteHeld(modelIn(dates, id, name), [dayOf(date)]);
}

/** The table is new, so nothing that the record said of it holds. */
export function noteReplaced(model: ModelDates, knownFrom: number | undefined): void {
  Object.assign(model, { held: [], lacking: [], failed: [], unsure: [], known_from: knownFrom });
}

export interface BuildResult {
  plan: Plan;
  ledger: Ledger;
  invocation: Invocation;
  rows: ResultRow[];
  runDate: string;
  fullRefresh: boolean;
  retry: RetryConfig;
}

function noteBatches(
  model: ModelDates,
  batch: BatchSettings,
  report: NodeReport,
  row: ResultRow | undefined,
  end: number,
): void {
  const spansOf = (batches: unknown[] = []): Span[] =>
    union(batches.map((times) => (times as string[]).map(hourOf) as Span));
  const failed = spansOf(row?.batch_results?.failed);
  const built = without(spansOf(row?.batch_results?.successful), failed);
  // A killed dbt writes no results, but its stream has said where a finished model began.
  if (!row?.batch_results && isGoodStatus(report.status))
    built.push([report.first_batch ? hourOf(report.first_batch) : batchAt(end - 1, batch.size), end]);
  else if (!row?.batch_results && report.first_batch)
    model.lacking = union(model.lacking, [[hourOf(report.first_batch), end]]);
  noteHeld(model, built);
  model.failed = union(model.failed, failed);
  model.lacking = without(union(model.lacking, failed), [[-Infinity, batchAt(batch.begin, batch.size)]]);
}

function mayHaveCommitted(node: GraphNode, report: NodeReport | undefined, retry: RetryConfig): boolean {
  if (!report || report.status === "started" || node.traits.includes("has-post-hook")) return true;
  return classifyFailure(report.message ?? "", retry).class === "transient";
}

/** Takes in the process that `dates.building` names. */
export function noteResults(dates: TargetDates, result: BuildResult): void {
  const { plan, invocation, runDate } = result;
  const { is_past, end } = dates.building ?? {};
  const rows = new Map(result.rows.map((row) => [row.unique_id, row]));
  const day = dayOf(runDate);
  const wasLost = wasKilled(invocation);
  const isBuilt = (id: string): boolean => isGoodStatus(invocation.nodes[id]?.status ?? "");
  for (const id of invocation.intended) {
    const [node, report] = [plan.graph[id], invocation.nodes[id]];
    if (!node || !isDated(node) || report?.status === "skipped" || !(report || wasLost)) continue;
    const model = modelIn(dates, id, node.name);
    const batch = node.dates?.batch;
    const isRefresh = result.fullRefresh && end === undefined && !node.traits.includes("never-full-refresh");
    if (batch) {
      const lastEnd = end ?? batchAt(hourOf(invocation.started_at), batch.size, 1);
      if (isRefresh && report?.first_batch) {
        noteReplaced(model, undefined);
        model.lacking = [[batchAt(batch.begin, batch.size), lastEnd]];
      }
      if (report) noteBatches(model, batch, report, rows.get(id), lastEnd);
    } else if (isBuilt(id)) {
      if (isRefresh) noteReplaced(model, day[0]);
    } else {
      if (report) model.failed = union(model.failed, without([day], model.held));
      if (mayHaveCommitted(node, report, result.retry))
        model.unsure = union(model.unsure, without([day], model.held));
    }
  }
  if (!is_past) {
    const built = new Set(invocation.intended.filter(isBuilt));
    const before = dates.unrestored;
    dates.unrestored = Object.fromEntries(Object.entries(before).filter(([id]) => !built.has(id)));
    // What was built on a table that is not yet restored is no better than that table.
    const left = Object.entries(dates.unrestored);
    const by = left[0]?.[1].by ?? "";
    const graph = new Graph(plan.graph);
    const outdated = left.filter(([, { at }]) => !at).map(([id]) => id);
    for (const id of tablesBelow(graph, outdated))
      if (built.has(id)) dates.unrestored[id] = { name: graph.nameOf(id), by };
  }
  dates.building = null;
}

/** By the ledger, since a run may also learn without dbt that a model's rows went in. */
export function noteSuccesses(dates: TargetDates, plan: Plan, ledger: Ledger, runDate: string): void {
  const day = dayOf(runDate);
  const elsewhere = new Set(
    ledger.invocations.filter((one) => !isInTarget(one, plan.target)).map(({ key }) => key),
  );
  for (const id of plan.planned) {
    const [node, state] = [plan.graph[id], ledger.nodes.get(id)];
    if (node?.dates?.kind !== "by-date" || !isGoodStatus(state?.report?.status ?? "")) continue;
    const key = state?.invocation ?? "";
    if (key.endsWith(SKIPPED_SUFFIX) || elsewhere.has(key)) continue;
    const model = modelIn(dates, id, node.name);
    const { replaced_at } = model;
    const isTriedSince = ({ started_at, intended, nodes }: Invocation): boolean =>
      started_at >= String(replaced_at) && !nodes[id]?.guard && intended.includes(id);
    const isGone = replaced_at !== undefined && !ledger.invocations.some(isTriedSince);
    if (isGone || (node.dates.watermark && overlaps(model.behind ?? [], day))) continue;
    const caughtUp = node.dates.catches_up
      ? without(within(model.lacking, [-Infinity, day[0]]), model.behind ?? [])
      : [];
    noteHeld(model, union(caughtUp, [day]));
  }
}
