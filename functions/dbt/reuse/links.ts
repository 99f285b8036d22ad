// Which due nodes read each other's tables, where dbt's graph doesn't say so.
import type { Relation } from "../../ports/warehouse.ts";
import { Graph } from "../graph.ts";
import { inputsOf, outputOf, type ReusePlan, relationName } from "./last-success.ts";

/** A node, and one that reads its table. */
export type Link = [writer: string, reader: string];

export interface KnownReads {
  /** What a node's last build named outside the graph. */
  hidden(id: string): Relation[];
  /** What an input that is a view reads. */
  below(key: string): Relation[];
}

export function findLinks(
  plan: ReusePlan,
  due: string[],
  { hidden, below }: KnownReads,
): { withoutRef: Link[]; throughViews: Link[] } {
  const graph = new Graph(plan.graph);
  /** By a table's whole name, and by its last part. */
  const writers = new Map<string, string[]>();
  for (const id of due) {
    const relation = outputOf(plan, id);
    for (const name of relation ? [relationName(relation), relation.name] : [])
      writers.set(name.toLowerCase(), [...(writers.get(name.toLowerCase()) ?? []), id]);
  }
  const linksTo = (reader: string, names: string[]): Link[] =>
    names.flatMap((name) => writers.get(name.toLowerCase()) ?? []).map((writer) => [writer, reader]);

  const readers = due.map((id) => ({ id, inputs: inputsOf(graph, id) }));
  const withoutRef = readers.flatMap(({ id, inputs }) => {
    const sources = inputs.filter((input) => graph.typeOf(input) === "source");
    const relations = [
      ...sources.flatMap((source) => plan.graph[source]?.relation ?? []),
      ...hidden(id),
      ...[...sources, ...hidden(id).map(relationName)].flatMap(below),
    ];
    return linksTo(id, [...relations.map(relationName), ...(plan.reuse.queried?.[id] ?? [])]);
  });
  const throughViews = readers.flatMap(({ id, inputs }) =>
    linksTo(id, inputs.flatMap(below).map(relationName)),
  );
  return { withoutRef, throughViews };
}
