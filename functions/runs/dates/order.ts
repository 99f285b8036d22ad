// Some models come out right only if their dates are built in order. This records what a past date does to them.
import { isDated } from "../../dbt/dates/facts.ts";
import { dayOf, overlaps, type Span, union, within, without } from "../../dbt/dates/spans.ts";
import { Graph } from "../../dbt/graph.ts";
import type { Plan } from "../../dbt/plan.ts";
import { modelIn, type TargetDates } from "./record.ts";

/** Before dbt builds `ids` for the past date `at`. */
export function noteOutOfOrder(dates: TargetDates, plan: Plan, ids: string[], by: string, at: string): void {
  const graph = new Graph(plan.graph);
  const day = dayOf(at);
  const later: Span = [day[1], Infinity];
  const gaining: string[] = [];
  const noteBehind = (id: string): void => {
    const model = modelIn(dates, id, graph.nameOf(id));
    model.behind = union(model.behind ?? [], [day]);
  };
  for (const id of ids.filter((id) => isDated(plan.graph[id]))) {
    const { kind, changes_later, watermark } = plan.graph[id]?.dates ?? {};
    const model = modelIn(dates, id, graph.nameOf(id));
    const isNew = !overlaps(model.held, day);
    if (isNew) gaining.push(id);
    if (kind !== "by-date" || !overlaps(model.held, later)) continue;
    if (watermark && isNew) noteBehind(id);
    if (!changes_later) continue;
    model.lacking = union(model.lacking, within(model.held, later));
    model.held = without(model.held, [later]);
    dates.unrestored[id] = { name: model.name, by, at };
  }
  for (const id of graph.withDescendants(gaining.flatMap((id) => graph.childrenOf(id)))) {
    const facts = plan.graph[id]?.dates;
    if (facts?.watermark && (facts.kind === "current" || facts.catches_up)) noteBehind(id);
  }
}
