// Random dbt graphs, and what one `dbt build` does with them, worked out the slow and obvious way.
import fc from "fast-check";
import type { ProjectGraph } from "../../functions/dbt/graph.ts";

const pick = (items: string[], picks: number[]) => [
  ...new Set(picks.map((index) => items[index % items.length])),
];

export const arbitraryGraph = fc
  .record({
    models: fc.array(fc.record({ parents: fc.array(fc.nat(), { maxLength: 3 }), kind: fc.nat(9) }), {
      minLength: 2,
      maxLength: 12,
      size: "max",
    }),
    tests: fc.array(fc.array(fc.nat(), { minLength: 1, maxLength: 2 }), { maxLength: 8, size: "max" }),
  })
  .map(({ models, tests }) => {
    const graph: ProjectGraph = {};
    const add = (type, name, parents, materialized?) => {
      graph[`${type}.p.${name}`] = { type, name, parents, materialized, tags: [], traits: [] };
    };
    for (const name of ["raw.a", "raw.b"]) add("source", name, []);
    const readable = Object.keys(graph);
    for (const [index, { parents, kind }] of models.entries()) {
      add("model", `m${index}`, pick(readable, parents), kind === 0 && index > 0 ? "ephemeral" : "table");
      readable.push(`model.p.m${index}`);
      if (kind === 1) add("unit_test", `m${index}.u${index}`, [`model.p.m${index}`]);
    }
    for (const [index, parents] of tests.entries()) add("test", `t${index}`, pick(readable, parents), "test");
    return graph;
  });

export function ancestorsOf(graph: ProjectGraph, id: string): string[] {
  return [...new Set(graph[id].parents.flatMap((parent) => [parent, ...ancestorsOf(graph, parent)]))];
}

/** The status of each listed node after one `dbt build` of exactly those, in which the `failing` ones fail if run. */
export function oneBuild(
  graph: ProjectGraph,
  listed: string[],
  failing: (id: string) => boolean,
): Record<string, string> {
  const ofType = (type) => Object.keys(graph).filter((id) => graph[id].type === type);
  const memo = new Map<string, boolean>();
  const fails = (id) => listed.includes(id) && failing(id);
  // A test is an edge to every other node that has all of the test's parents above it.
  const edgesInto = (id) => {
    const above = ancestorsOf(graph, id);
    const tests =
      graph[id].type === "model"
        ? ofType("test").filter((test) => graph[test].parents.every((parent) => above.includes(parent)))
        : [];
    return [...graph[id].parents, ...tests];
  };
  const isBelowFailure = (id) => edgesInto(id).some((edge) => fails(edge) || isSkipped(edge));
  const isSkipped = (id) => {
    if (graph[id].type === "unit_test") return isBelowFailure(graph[id].parents[0]);
    const unitTests = ofType("unit_test").filter((test) => graph[test].parents[0] === id);
    if (!memo.has(id)) memo.set(id, isBelowFailure(id) || unitTests.some(fails));
    return memo.get(id);
  };
  const failure = (id) => (graph[id].type === "model" ? "error" : "fail");
  return Object.fromEntries(
    listed.map((id) => [id, isSkipped(id) ? "skipped" : fails(id) ? failure(id) : "success"]),
  );
}
