import { dateAt, dayOf, type Span, union } from "../../dbt/dates/spans.ts";
import type { GraphNode } from "../../dbt/graph.ts";
import type { Warehouse } from "../../ports/warehouse.ts";
import { quotedPath } from "../../warehouse/sql.ts";

/** The run dates, from the hour `from` on, that have rows in a model's table. Undefined if the table can't say. */
export async function datesInTable(
  openWarehouse: () => Promise<Warehouse>,
  { relation, dates }: GraphNode,
  from: number,
): Promise<Span[] | undefined> {
  if (!relation) return undefined;
  const columns = [
    ...(dates?.columns ?? []),
    ...(dates?.watermark ? [{ name: dates.watermark, days: 0 }] : []),
  ];
  for (const { name, days } of columns) {
    try {
      const warehouse = await openWarehouse();
      const { quoteName } = warehouse.dialect;
      const table = quotedPath(warehouse.dialect, relation);
      const date = `cast(${quoteName(name)} as date)`;
      const parts = ["year", "month", "day"].map((part) => `extract(${part} from ${date}) as ${part[0]}`);
      const rows = await warehouse.query({
        sql: `select distinct ${parts.join(", ")} from ${table} where ${date} >= @run_date`,
        runDate: dateAt(from + days * 24),
        purpose: "dates",
      });
      const runDates = rows.map(({ y, m, d }) => Date.UTC(Number(y), Number(m) - 1, Number(d) - days));
      return union(runDates.map((ms) => dayOf(new Date(ms).toISOString().slice(0, 10))));
    } catch {
      // The next column may be the right one.
    }
  }
  return undefined;
}
