import { Graph, type ProjectGraph } from "./graph.ts";
import { makePlan, type Plan } from "./plan.ts";

/** Moves the nodes that `monitoring` selects out of the main build, and into the plan's `monitoring`. */
export function withoutMonitoring(plan: Plan, selected: ReadonlySet<string>): Plan {
  const deferred = deferrable(plan.graph, plan.planned, selected);
  const stays = (id: string): boolean => !deferred.has(id);
  const holds = Object.entries(plan.holds).map(([name, hold]) => [
    name,
    { ...hold, held: hold.held.filter(stays) },
  ]);
  return {
    ...plan,
    planned: plan.planned.filter(stays),
    holds: Object.fromEntries(holds),
    monitoring: makePlan(plan.graph, deferred, []).planned,
  };
}

/**
 * Which of the nodes that `monitoring` selects can wait until after the main build. One that the main
 * build reads from cannot: `+tag:monitoring` also takes in the staging models that everything shares.
 */
function deferrable(nodes: ProjectGraph, planned: string[], selected: ReadonlySet<string>): Set<string> {
  const graph = new Graph(nodes);
  const isTest = (id: string): boolean => graph.typeOf(id)?.endsWith("test") ?? false;
  const needed = graph.withAncestors(planned.filter((id) => !selected.has(id) && !isTest(id)));
  const deferred = new Set(
    [...selected].filter((id) => !isTest(id) && !needed.has(id) && graph.typeOf(id) !== "source"),
  );

  const isDeferredTest = (id: string): boolean => {
    const parents = graph.parentsOf(id);
    if (parents.some((parent) => deferred.has(parent))) return true;
    // A test that was selected only along with a shared model goes on guarding the main build.
    return selected.has(id) && !parents.some((parent) => selected.has(parent));
  };
  const tests = [...planned, ...selected].filter((id) => isTest(id) && isDeferredTest(id));
  return new Set([...deferred, ...tests]);
}
