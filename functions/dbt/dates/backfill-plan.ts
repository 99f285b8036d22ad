// Divides a backfill's selection into what is built for each date, what is built once, and what is left out.
import { UsageError } from "../../lib/errors.ts";
import { listSome } from "../../lib/text.ts";
import { appendsEveryTime } from "../appends/traits.ts";
import { Graph, reach } from "../graph.ts";
import type { Plan } from "../plan.ts";
import { isDated, isReplacedWhole, standsAtDate } from "./facts.ts";

export interface BackfillParts {
  dated: string[];
  /** Current-state models that a dated one reads, and that differ from date to date. */
  inputs: string[];
  /** Selected nodes that a dated model reads, and that are the same on every date. */
  first: string[];
  /** Built for the current date, after the last date. */
  last: string[];
  leftOut: { id: string; reason: string }[];
}

const META_KEY = "If it does keep a row for each date, set meta.sunup.dated: true in its config.";

const isTest = (graph: Graph, id: string): boolean => graph.typeOf(id)?.endsWith("test") ?? false;

/** A model whose code sunup has not read, as in a simulation, is taken at the user's word. */
const isBuiltByDate = (graph: Graph, id: string): boolean =>
  graph.typeOf(id) === "model" && (graph.nodes[id]?.dates === undefined || isDated(graph.nodes[id]));

/** The tables and views through which these models see the run date, or a dated model. */
export function inputsOf(graph: Graph, dated: string[]): string[] {
  const below = graph.withDescendants(dated);
  const differsByDate = (id: string): boolean =>
    isReplacedWhole(graph.nodes[id]) && (standsAtDate(graph.nodes[id]) || below.has(id));
  return [...reach(dated, (id) => graph.parentsOf(id).filter(differsByDate))].filter(differsByDate);
}

export function divideBackfill({ graph: nodes, planned }: Plan): BackfillParts {
  const graph = new Graph(nodes);
  const selected = planned.filter((id) => !isTest(graph, id));
  const dated = selected.filter((id) => isBuiltByDate(graph, id));
  const inputs = inputsOf(graph, dated);
  const [above, below] = [graph.withAncestors(dated), graph.withDescendants(dated)];
  const others = selected.filter((id) => !isBuiltByDate(graph, id));
  const appending = others.filter((id) => appendsEveryTime(nodes[id]));
  const rest = others.filter((id) => !appendsEveryTime(nodes[id]));
  const isFirst = (id: string): boolean => above.has(id) && !below.has(id) && !standsAtDate(nodes[id]);
  const isLeftAtDate = (id: string): boolean =>
    nodes[id]?.dates?.kind === "by-date" && nodes[id].dates.changes_later === true;
  const last = new Set([...rest.filter((id) => !isFirst(id)), ...inputs, ...dated.filter(isLeftAtDate)]);
  const chosen = new Set([...selected, ...inputs]);
  const unselected = [...below].filter((id) => !chosen.has(id));
  const ofType = (type: string): string[] =>
    unselected.filter((id) => graph.typeOf(id) === type && !graph.isEphemeral(id));
  return {
    dated,
    inputs,
    first: rest.filter(isFirst),
    last: [...last],
    leftOut: [
      ...appending.map((id) => ({ id, reason: "it would append its rows again" })),
      ...ofType("snapshot").map((id) => ({ id, reason: "a snapshot records the present" })),
      ...ofType("model").map((id) => ({ id, reason: "below a dated model, but not selected" })),
    ],
  };
}

/** Throws when the selection asks for a current-state model to be built for past dates. */
export function refuseCurrentState(plan: Plan, parts: BackfillParts, terms: string[]): void {
  const graph = new Graph(plan.graph);
  const named = new Set(terms.flatMap((term) => term.split(/\s+/)));
  const needed = new Set([...parts.dated, ...parts.inputs, ...parts.first]);
  const models = plan.planned.filter((id) => graph.typeOf(id) === "model" && !needed.has(id));
  const refused = models.filter((id) => parts.dated.length === 0 || named.has(graph.nameOf(id)));
  const [id] = refused;
  if (id === undefined) {
    if (parts.dated.length > 0) return;
    throw new UsageError(`${terms.join(" ")} selects no dated model, so there is nothing to backfill.`);
  }
  const node = plan.graph[id];
  const reason =
    node?.materialized !== "incremental"
      ? `each build replaces the whole ${node?.materialized === "view" ? "view" : "table"}`
      : standsAtDate(node)
        ? "its key has no date, so a past date's rows would replace today's"
        : "it doesn't read the run date";
  const others = refused.slice(1).map((other) => graph.nameOf(other));
  throw new UsageError(
    `${graph.nameOf(id)} holds the current state, and can't be backfilled: ${reason}. ${META_KEY}` +
      (others.length > 0 ? ` The same goes for ${listSome(others)}.` : ""),
  );
}

/** The plan for these nodes, with the selected tests that read them and none of `pending`. */
export function narrowPlan(plan: Plan, ids: Iterable<string>, pending: Iterable<string> = []): Plan {
  const graph = new Graph(plan.graph);
  const built = reach(ids, (id) => graph.parentsOf(id).filter((parent) => graph.isEphemeral(parent)));
  const later = new Set([...pending].filter((id) => !built.has(id)));
  const tests = plan.planned.filter((id) => {
    const parents = graph.parentsOf(id);
    return isTest(graph, id) && parents.some((p) => built.has(p)) && !parents.some((p) => later.has(p));
  });
  const kept = new Set([...built, ...tests]);
  const holds = Object.entries(plan.holds).map(([name, { named, held }]) => [
    name,
    { named, held: held.filter((id) => kept.has(id)) },
  ]);
  return {
    ...plan,
    planned: Object.keys(plan.graph).filter((id) => kept.has(id)),
    holds: Object.fromEntries(holds),
  };
}
