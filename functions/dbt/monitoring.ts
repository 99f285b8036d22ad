import type { ProjectGraph } from "./graph.ts";
import { Graph } from "./graph.ts";

/**
 * Which of the nodes that `monitoring` selects can wait until after the main build. One that the main
 * build reads from cannot: `+tag:monitoring` also takes in the staging models that everything shares.
 */
export function deferrable(
  nodes: ProjectGraph,
  planned: string[],
  selected: ReadonlySet<string>,
): Set<string> {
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
