// Versions where the warehouse keeps no change times: a digest of all that a table holds.
import { formatNumber } from "../lib/text.ts";
import type { TableVersion } from "../ports/warehouse.ts";
import { inBatches } from "./batches.ts";
import { unknownVersion } from "./versions.ts";

/** Rows times columns. A digest reads them all, so a larger table has no version. */
const MAX_DIGEST_VALUES = 5_000_000;
export const TOO_LARGE = `it is too large for a digest, with over ${formatNumber(MAX_DIGEST_VALUES)} values`;
export const TABLES_PER_STATEMENT = 50;

/** Each is one statement, with an answer for each table. */
export interface DigestReader<Table> {
  count(tables: Table[]): Promise<number[]>;
  digest(tables: Table[]): Promise<Omit<Extract<TableVersion, { state: "known" }>, "state">[]>;
}

/** The entries that are versions already stay as they are. */
export async function digestVersions<Table extends { columns: unknown[] }>(
  entries: (Table | TableVersion)[],
  reader: DigestReader<Table>,
): Promise<TableVersion[]> {
  const tables = [...new Set(entries.filter((entry): entry is Table => "columns" in entry))];
  const versions = new Map<unknown, TableVersion>();
  const counts = await inBatches(tables, TABLES_PER_STATEMENT, reader.count);
  for (const [index, table] of tables.entries()) {
    const rows = counts[index] as number | Error;
    if (rows instanceof Error) versions.set(table, unknownVersion(rows.message));
    else if (rows * table.columns.length > MAX_DIGEST_VALUES)
      versions.set(table, { state: "unknown", reason: TOO_LARGE, rows });
  }
  const small = tables.filter((table) => !versions.has(table));
  for (const [index, found] of (await inBatches(small, TABLES_PER_STATEMENT, reader.digest)).entries())
    versions.set(
      small[index],
      found instanceof Error ? unknownVersion(found.message) : { state: "known", ...found },
    );
  return entries.map((entry) => versions.get(entry) ?? (entry as TableVersion));
}

/** One statement that gives the row of each query, in order. Each must select one row. */
export function oneRowEach(queries: string[]): string {
  const placed = queries.map((sql, place) => `SELECT ${place} AS place, * FROM (${sql}) AS one`);
  return `${placed.join(" UNION ALL ")} ORDER BY place`;
}
