// A model that leaves out the rows that it has keeps those that this run made from earlier code or inputs.
import { skipsHeldRows } from "../../dbt/appends/traits.ts";
import { wasNotRun } from "../../dbt/appends/tries.ts";
import type { Caveat } from "../../dbt/caveat.ts";
import type { GraphNode } from "../../dbt/graph.ts";
import { isGoodStatus, isInTarget } from "../../dbt/ledger.ts";
import { isKnownToDiffer, isSameVersion } from "../../dbt/table-version.ts";
import type { TableVersion } from "../../ports/warehouse.ts";
import { readVersions } from "../../warehouse/versions.ts";
import type { BuildState } from "../build-state.ts";
import { recordCaveats } from "../caveats/record.ts";
import type { RunContext } from "../context.ts";
import { outdatedFinder } from "./inputs.ts";
import { readTableNotes, readWriters, saveTableNotes, tableKey } from "./stored.ts";

export const OLD_ROWS_CHECK = "old-rows";

const neverRefreshes = (node: GraphNode | undefined): boolean =>
  node?.traits.includes("never-full-refresh") === true;

function oldRowsCaveat(id: string, node: GraphNode): Caveat {
  const remedy = neverRefreshes(node)
    ? "drop its table"
    : `run \`sunup dbt -- build --full-refresh --select ${node.name}\``;
  const message = `${node.name} leaves out the rows that it has, so it may keep some that this run made from earlier code or inputs. To put it right, ${remedy}, and then resume.`;
  return { kind: "outdated-rows", unique_id: id, message };
}

/** Called before `ids` are built. A full refresh counts only for the changes that the run had seen by then. */
export async function checkOldRows(context: RunContext, state: BuildState, ids: string[]): Promise<void> {
  const { run, job, services } = context;
  const { plan, ledger } = state;
  const { graph } = plan;
  const due = ids.filter(
    (id) => skipsHeldRows(graph[id]) && (!job.dbt.full_refresh || neverRefreshes(graph[id])),
  );
  const earlier = state.recorded.found[OLD_ROWS_CHECK] ?? [];
  if (due.length + earlier.length === 0 || run.mode !== "prod") return;
  const notes = await readTableNotes(services.store, run);
  const writerOf = await readWriters(services.store);
  const versions = await readVersions(context.warehouse, graph, due, run.run_date);
  const isOutdated = outdatedFinder(run, state, notes, new Set(ids));

  const hasOldRows = (id: string): boolean => {
    const [table, now] = [tableKey(graph[id]), versions[id] as TableVersion];
    const before = notes.before_rows[table];
    const hasChanged = before !== undefined && isKnownToDiffer(before.version, now);
    const tries = ledger.invocations.flatMap((invocation, index) => {
      const report = invocation.nodes[id];
      const status = report?.status ?? "skipped";
      const mayHaveWritten = isGoodStatus(status) || (hasChanged && status !== "skipped");
      const counts = index >= (before?.index ?? 0) && isInTarget(invocation, plan.target);
      return counts && mayHaveWritten && !wasNotRun(report) ? { ...invocation, index } : [];
    });
    const [first] = tries;
    if (!first || now.state === "absent" || (before && isSameVersion(before.version, now))) {
      notes.before_rows[table] = { version: now, index: ledger.invocations.length };
      return false;
    }
    const refreshedAt = writerOf(graph[id])?.full_refresh?.at ?? "";
    const since = tries.findLast(({ started_at }) => started_at < refreshedAt) ?? first;
    const wasEdited = tries.some(
      ({ index, code }) => index >= since.index && code?.[id] !== undefined && code[id] !== plan.code?.[id],
    );
    return wasEdited || isOutdated(id, since.index);
  };

  const caveats = due.filter(hasOldRows).map((id) => oldRowsCaveat(id, graph[id] as GraphNode));
  const building = new Set(ids);
  const others = earlier.filter(({ unique_id }) => !building.has(unique_id));
  await recordCaveats(context, OLD_ROWS_CHECK, [...others, ...caveats]);
  await saveTableNotes(services.store, run, notes);
}
