// Asks a dated model's own table what the record of dates can't say.
import { dateAt, hourOf } from "../../dbt/dates/spans.ts";
import type { GraphNode } from "../../dbt/graph.ts";
import { messageOf } from "../../lib/errors.ts";
import { WarehouseError } from "../../ports/warehouse.ts";
import type { StepContext } from "../../runner/step.ts";
import { APPENDS_CHECK } from "../../runs/appends/resume.ts";
import type { BuildState } from "../../runs/build-state.ts";
import { quotedPath } from "../../warehouse/sql.ts";

export type TableAnswer =
  | { state: "no-table" | "empty" | "has-rows" | "has-date" | "lacks-date" }
  | { state: "unknown"; reason: string };

/** Without a date, only whether the table is there and has rows. It never throws. */
export async function askTable(context: StepContext, node: GraphNode, date?: string): Promise<TableAnswer> {
  try {
    if (!node.relation) return { state: "unknown", reason: "its table is not known" };
    const warehouse = await context.warehouse();
    const { quoteName } = warehouse.dialect;
    const table = quotedPath(warehouse.dialect, node.relation);
    const hasRow = async (filter: string, runDate?: string): Promise<boolean> => {
      const sql = `select 1 as found from ${table}${filter} limit 1`;
      return (await warehouse.query({ sql, runDate, purpose: "dates" })).length > 0;
    };
    let reason = "sunup can't tell which column holds the date; name it in meta.sunup.date_column";
    // First, since a table may refuse a query that has no filter on its partitions.
    for (const column of date ? (node.dates?.columns ?? []) : []) {
      const value = dateAt(hourOf(String(date)) + column.days * 24);
      try {
        const found = await hasRow(` where cast(${quoteName(column.name)} as date) = @run_date`, value);
        return { state: found ? "has-date" : "lacks-date" };
      } catch (error) {
        reason = `${messageOf(error).split("\n")[0]}; name the column in meta.sunup.date_column`;
      }
    }
    if (!(await hasRow(""))) return { state: "empty" };
    return date ? { state: "unknown", reason } : { state: "has-rows" };
  } catch (error) {
    if (error instanceof WarehouseError && error.fault === "missing") return { state: "no-table" };
    return { state: "unknown", reason: messageOf(error) };
  }
}

/** Of the appending models that this run has complained of, those that no longer have any row of its date. */
export async function clearedByHand(
  context: StepContext,
  { plan, ledger, recorded }: BuildState,
  ids: string[],
): Promise<Set<string>> {
  const withCaveats = new Set(recorded.found[APPENDS_CHECK]?.map(({ unique_id }) => unique_id));
  const cleared = new Set<string>();
  for (const id of ids) {
    const node = plan.graph[id];
    if (node?.dates?.kind !== "by-date" || node.dates.follows_time) continue;
    if (!withCaveats.has(id) && !ledger.nodes.get(id)?.failure?.guard) continue;
    const { state } = await askTable(context, node, context.run.run_date);
    if (state === "lacks-date" || state === "empty") cleared.add(id);
  }
  return cleared;
}
