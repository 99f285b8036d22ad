// A model that leaves out the rows that it has keeps those that this run made before an edit.
import { skipsHeldRows } from "../../dbt/appends/traits.ts";
import { wasNotRun } from "../../dbt/appends/tries.ts";
import type { Caveat } from "../../dbt/caveat.ts";
import { Graph } from "../../dbt/graph.ts";
import { isGoodStatus, isInTarget } from "../../dbt/ledger.ts";
import { readVersions } from "../../warehouse/versions.ts";
import type { BuildState } from "../build-state.ts";
import { recordCaveats } from "../caveats/record.ts";
import type { RunContext } from "../context.ts";
import { readWriters } from "./stored.ts";

export const OLD_ROWS_CHECK = "old-rows";

/**
 * The models that took rows from code which is not the plan's, their own or a parent's. With each, when it was
 * first built from the plan's code after that, if it has been.
 */
function builtFromOldCode({ plan, ledger }: BuildState, ids: string[]): Map<string, string | undefined> {
  const graph = new Graph(plan.graph);
  const old = new Set<string>();
  const found = new Map<string, string | undefined>();
  for (const { nodes, code, started_at } of ledger.invocations.filter((one) =>
    isInTarget(one, plan.target),
  )) {
    const ran = (id: string): boolean => isGoodStatus(nodes[id]?.status ?? "") && !wasNotRun(nodes[id]);
    for (const [id, fingerprint] of Object.entries(code ?? {}).filter(([id]) => ran(id))) {
      if (fingerprint === (plan.code?.[id] ?? fingerprint)) old.delete(id);
      else old.add(id);
    }
    const reached = graph.withDescendants(old);
    for (const id of ids.filter(ran)) {
      if (reached.has(id)) found.set(id, undefined);
      else if (found.has(id)) found.set(id, found.get(id) ?? started_at);
    }
  }
  return found;
}

/** Called before `ids` are built. A full refresh counts only once the run has seen the edit. */
export async function checkOldRows(context: RunContext, state: BuildState, ids: string[]): Promise<void> {
  const { run, job, services } = context;
  const { graph } = state.plan;
  const isKept = (id: string): boolean => graph[id]?.traits.includes("never-full-refresh") === true;
  const due = ids.filter((id) => skipsHeldRows(graph[id]) && (!job.dbt.full_refresh || isKept(id)));
  if (due.length === 0 || run.mode !== "prod") return;
  const found = builtFromOldCode(state, due);
  if (found.size === 0) return;
  const writerOf = await readWriters(services.store);
  const versions = await readVersions(context.warehouse, graph, [...found.keys()], run.run_date);
  const caveats = [...found].flatMap(([id, since]): Caveat[] => {
    const refreshedAt = writerOf(graph[id])?.full_refresh?.at ?? "";
    if (versions[id]?.state === "absent" || (since !== undefined && refreshedAt > since)) return [];
    const name = graph[id]?.name;
    const remedy = isKept(id)
      ? "drop its table"
      : `run \`sunup dbt -- build --full-refresh --select ${name}\``;
    const message = `${name} keeps the rows that this run made before its code, or code above it, was edited. To put it right, ${remedy}, and then resume.`;
    return [{ kind: "outdated-rows", unique_id: id, message }];
  });
  const others = (state.recorded.found[OLD_ROWS_CHECK] ?? []).filter(
    ({ unique_id }) => !found.has(unique_id),
  );
  await recordCaveats(context, OLD_ROWS_CHECK, [...others, ...caveats]);
}
