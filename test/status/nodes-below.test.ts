import { expect, test } from "vitest";
import { Graph } from "../../functions/dbt/graph.ts";
import { belowSomeGroup, listBelowEach } from "../../functions/lib/nodes-below.ts";

test.each([1, 2, 3, 4, 5])("one pass for many groups finds what a walk for each would (seed %i)", (seed) => {
  let state = seed;
  const below = (limit) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % limit;
  };
  const some = (limit) => [...new Set(Array.from({ length: below(4) }, () => `n${below(limit)}`))];
  const nodes = Array.from({ length: 150 }, (_, n) => [
    `n${n}`,
    { type: "model", parents: n > 0 ? some(n) : [] },
  ]);
  const graph = new Graph(Object.fromEntries(nodes));
  const groups = Array.from({ length: 100 }, () => some(40));
  const walk = (group, match) => {
    const sets = group.map((id) => graph.withDescendants(graph.childrenOf(id)));
    return nodes
      .map(([id]) => id)
      .filter((id) => sets.length > 0 && sets[match === "all" ? "every" : "some"]((set) => set.has(id)));
  };
  const isWanted = (id) => !id.endsWith("3");

  expect(new Set(belowSomeGroup(graph, groups))).toEqual(
    new Set(groups.flatMap((group) => walk(group, "all"))),
  );
  for (const match of ["all", "any"]) {
    const whole = listBelowEach(graph, groups, { match, isWanted, limit: 1000 });
    expect(whole.map(({ ids }) => new Set(ids))).toEqual(
      groups.map((group) => new Set(walk(group, match).filter(isWanted))),
    );
    expect(listBelowEach(graph, groups, { match, isWanted, limit: 2 })).toEqual(
      whole.map(({ ids }) => ({ ids: ids.slice(0, 2), count: ids.length })),
    );
  }
});
