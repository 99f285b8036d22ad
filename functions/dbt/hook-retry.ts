// dbt can't run a hook alone, and shows an end hook only what the same process has built. So a retry takes nodes along.
import { appendsEveryTime } from "./appends/traits.ts";
import type { Graph } from "./graph.ts";
import { hasFailedHook, isGoodStatus, type Ledger } from "./ledger.ts";
import { countedNodes, type Plan } from "./plan.ts";

function schemaOf({ graph }: Plan, id: string): string | undefined {
  const relation = graph[id]?.relation;
  return relation && JSON.stringify([relation.database, relation.schema]);
}

/** The schemas in which this run has built something that no end hook has seen through. */
function schemasOwedHooks(plan: Plan, { invocations }: Ledger): Set<string> {
  const owed = new Set<string>();
  if (!Object.values(plan.graph).some(({ traits }) => traits.includes("reads-schemas"))) return owed;
  for (const invocation of invocations) {
    if (invocation.without_dbt) continue;
    const hooksRan = invocation.ended_at !== null && !invocation.fault && !hasFailedHook(invocation);
    for (const [id, { status }] of Object.entries(invocation.nodes)) {
      const schema = isGoodStatus(status) && schemaOf(plan, id);
      if (schema && hooksRan) owed.delete(schema);
      else if (schema) owed.add(schema);
    }
  }
  return owed;
}

/** The most harmless nodes to build beside `due`: one in each schema that an end hook has missed, and one at least. */
export function nodesToTriggerHooks(
  plan: Plan,
  graph: Graph,
  ledger: Ledger,
  due: string[],
  isFree: (id: string) => boolean,
): string[] {
  const owed = schemasOwedHooks(plan, ledger);
  for (const id of due) owed.delete(schemaOf(plan, id) ?? "");
  if (due.length > 0 && owed.size === 0) return [];

  const appending = new Set(plan.planned.filter((id) => appendsEveryTime(plan.graph[id])));
  const aboveAppending = graph.withAncestors(appending);
  const needsAppending = (id: string): boolean =>
    appending.has(id) ||
    (graph.typeOf(id) === "unit_test" && graph.parentsOf(id).some((model) => appending.has(model)));
  const isLeaf = (id: string): boolean =>
    graph.childrenOf(id).every((child) => graph.typeOf(child) !== "model" || !isFree(child));
  const harm = (id: string): number => {
    const rank = ["test", "view", "seed", "table"].indexOf(plan.graph[id]?.materialized ?? "");
    return (rank < 0 ? 20 : rank) + (isLeaf(id) ? 0 : 10) + (aboveAppending.has(id) ? 100 : 0);
  };
  const candidates = countedNodes(plan)
    .filter((id) => isFree(id) && !needsAppending(id))
    .map((id) => ({ id, harm: harm(id) }))
    .sort((a, b) => a.harm - b.harm)
    .map(({ id }) => id);
  const forSchemas = candidates.filter(
    (id) => !aboveAppending.has(id) && owed.delete(schemaOf(plan, id) ?? ""),
  );
  return due.length + forSchemas.length > 0 ? forSchemas : candidates.slice(0, 1);
}
