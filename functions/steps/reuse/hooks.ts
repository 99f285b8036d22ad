// Runs a project's hooks on a night that may build nothing. dbt runs them only around a node.
import { join } from "node:path";
import { Graph, reach } from "../../dbt/graph.ts";
import { isGoodStatus, isHook, type NodeReport } from "../../dbt/ledger.ts";
import type { Plan } from "../../dbt/plan.ts";
import type { DbtSession } from "../../dbt/process/session.ts";
import { inputsOf, type ReusePlan, relationName } from "../../dbt/reuse/last-success.ts";
import { exactSet, readRunResults, writeStateDir } from "../../dbt/run-results.ts";
import type { ReuseAnswer } from "./decide.ts";

export const hasHooks = ({ graph }: Plan): boolean =>
  Object.values(graph).some(({ type }) => type === "operation");

/** Whether a start hook may change what a reusable node reads. If not, the hooks need not run an extra time. */
export function mustRunHooksFirst(plan: ReusePlan, { set, versions, hidden }: ReuseAnswer): boolean {
  const { start_hook_logs: logs, compile } = plan.reuse;
  if (logs === undefined) return true;
  if (logs.length === 0) return false;
  const graph = new Graph(plan.graph);
  const querying = new Set(compile);
  return set.reusable.some((id) => {
    const [inputs, outside] = [inputsOf(graph, id), hidden.get(id) ?? []];
    const tables = [
      ...[id, ...inputs].flatMap((one) => plan.graph[one]?.relation ?? []),
      ...outside,
      ...[...inputs, ...outside.map(relationName)].flatMap((key) => versions.below(key)),
    ];
    return querying.has(id) || tables.some(({ name }) => logs.includes(name.toLowerCase()));
  });
}

/** dbt can't run the start hooks without the end hooks, nor build without running both again. */
export function buildAllIfHooksCannotRunFirst(plan: ReusePlan, answer: ReuseAnswer): void {
  if (plan.reuse.unrepeatable_hooks && mustRunHooksFirst(plan, answer))
    answer.set.add(() => ({ kind: "whole-run", cause: "unrepeatable-hooks" }));
}

/** Of the reusable nodes, the one whose build costs least and changes least. */
export function cheapestNode(plan: ReusePlan, reusable: string[]): string | undefined {
  const graph = new Graph(plan.graph);
  const varying = new Set(plan.reuse.compile);
  const rankOf = (id: string): number => {
    const kind = ["test", "view", "seed", "table"].indexOf(plan.graph[id]?.materialized ?? "");
    const hasReaders = graph.childrenOf(id).some((child) => graph.typeOf(child) === "model");
    return (kind < 0 ? 100 : kind) + (hasReaders ? 10 : 0) + (varying.has(id) ? 1000 : 0);
  };
  const ranked = reusable
    .filter((id) => graph.typeOf(id) !== "unit_test")
    .map((id) => ({ id, rank: rankOf(id) }));
  return ranked.sort((a, b) => a.rank - b.rank)[0]?.id;
}

/**
 * Gives the hooks' reports, or undefined if they did not all succeed. The ledger is told nothing: `id` was reusable,
 * so building it again changes nothing that its version won't show, and a failure recurs in the build that follows.
 */
export async function runHooksWith(
  dbt: DbtSession,
  plan: Plan,
  id: string,
  finishedAt: () => string,
): Promise<Record<string, NodeReport> | undefined> {
  const graph = new Graph(plan.graph);
  const ids = reach([id], (one) => graph.parentsOf(one).filter((parent) => graph.isEphemeral(parent)));
  const stateDir = await writeStateDir(join(dbt.workDir, "hooks"), exactSet([...ids]));
  const { code, targetPath } = await dbt.run({ kind: "build", stateDir });
  const rows = (await readRunResults(targetPath))?.results ?? [];
  // With nothing selected, dbt exits 0 and runs no hook.
  if (code !== 0 || !rows.some((row) => row.unique_id === id && isGoodStatus(row.status))) return undefined;
  return Object.fromEntries(
    rows
      .filter(({ unique_id }) => isHook(unique_id))
      .map(({ unique_id, status, execution_time }) => [
        unique_id,
        { status, seconds: execution_time, finished_at: finishedAt() },
      ]),
  );
}
