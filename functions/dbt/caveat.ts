// A caveat is a way in which a run's tables fall short of one clean `dbt build`. It is data, never a sentence to parse.
import * as z from "zod";
import type { Graph } from "./graph.ts";

export const caveatSchema = z.looseObject({
  kind: z.enum([
    "stale-source",
    "missing-source",
    "failed-upstream",
    "missing-dates",
    "possible-duplicates",
    "test-warning",
  ]),
  /** A node, or `gate.NAME`, which stands above every node. */
  unique_id: z.string(),
  /** For people: one sentence that names the node, and says what is wrong with it. */
  message: z.string(),
  /** Nothing below the node is built while the caveat stands. */
  holds: z.boolean().optional(),
  /** The run, as `nightly/2026-01-31T0900Z`, that left it, when that is another run. */
  left_by: z.string().optional(),
  /** With `left_by`: the tables of that run through which it reaches this one. */
  via: z.array(z.string()).optional(),
  /** For a stale source, the time since its last load. */
  age_seconds: z.number().optional(),
});

export type Caveat = z.output<typeof caveatSchema>;

const GATE_PREFIX = "gate.";

export const gateId = (name: string): string => GATE_PREFIX + name;
export const isGateId = (id: string): boolean => id.startsWith(GATE_PREFIX);

/** The tables that a caveat is about: a test stands for what it tests. */
export function subjectsOf(graph: Graph, id: string): string[] {
  if (isGateId(id)) return Object.keys(graph.nodes).filter((node) => graph.parentsOf(node).length === 0);
  return graph.typeOf(id)?.endsWith("test") ? graph.parentsOf(id) : [id];
}

/** What was built on a caveat's node, and so is out of date once the caveat has gone. */
export function nodesBuiltOn(graph: Graph, id: string): Set<string> {
  const subjects = subjectsOf(graph, id);
  return graph.withDescendants(isGateId(id) ? subjects : subjects.flatMap((node) => graph.childrenOf(node)));
}

/** Gives the exposures that a caveat's node reaches. One walk serves all nodes, since thousands may have a caveat. */
export function exposureFinder(graph: Graph): (id: string) => string[] {
  const exposures = Object.keys(graph.nodes).filter((id) => graph.typeOf(id) === "exposure");
  // One bit for each exposure.
  const reached = new Map(exposures.map((id, index) => [id, 1n << BigInt(index)]));
  const above = graph.withAncestors(exposures);
  const childrenLeft = new Map(
    [...above].map((id) => [id, graph.childrenOf(id).filter((child) => above.has(child)).length]),
  );
  const finished = [...exposures];
  for (const id of finished) {
    for (const parent of graph.parentsOf(id)) {
      reached.set(parent, (reached.get(parent) ?? 0n) | (reached.get(id) ?? 0n));
      const left = (childrenLeft.get(parent) ?? 0) - 1;
      childrenLeft.set(parent, left);
      if (left === 0) finished.push(parent);
    }
  }
  return (id) => {
    const bits = subjectsOf(graph, id)
      .reduce((all, subject) => all | (reached.get(subject) ?? 0n), 0n)
      .toString(2);
    return [...bits.matchAll(/1/g)].flatMap(({ index }) => exposures[bits.length - 1 - index] ?? []).sort();
  };
}
