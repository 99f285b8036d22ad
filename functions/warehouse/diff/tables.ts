// What the parts of a comparison share: a table's columns, and how to ask about it.
import { type Relation, type Row, type Warehouse, WarehouseError } from "../../ports/warehouse.ts";
import { quotedPath } from "../sql.ts";
import { diffDialectOf } from "./dialects.ts";

export type Reader = Pick<Warehouse, "dialect" | "query" | "columns">;

export interface Column {
  name: string;
  type: string;
}

/** One column, as each table has it. */
export interface ColumnPair {
  before: Column;
  after: Column;
}

/** Sums of floats depend on the order of the rows, so a smaller relative difference is none. */
export const FLOAT_TOLERANCE = 1e-9;
/** PostgreSQL selects at most 1,664 values. */
const COLUMNS_PER_QUERY = 400;

export const ask = (reader: Reader, sql: string): Promise<Row[]> =>
  reader.query({ sql, purpose: "data-diff" });

export const pathOf = ({ dialect }: Reader, relation: Relation): string => quotedPath(dialect, relation);

/** Undefined for a table that is not there. */
export async function readColumns(reader: Reader, table: Relation): Promise<Column[] | undefined> {
  const sql = diffDialectOf(reader.dialect).columnsSql?.(table);
  if (!sql) return (await reader.columns?.read([table]))?.[0];
  const rows = await ask(reader, sql).catch((error) => {
    if (error instanceof WarehouseError && error.fault === "missing") return [];
    throw error;
  });
  return rows.length > 0
    ? rows.map(({ name, type }) => ({ name: String(name), type: String(type) }))
    : undefined;
}

/** Always at least one, so that a query for the row count is made. */
export function inBatches<T>(items: T[]): T[][] {
  return Array.from({ length: Math.max(1, Math.ceil(items.length / COLUMNS_PER_QUERY)) }, (_, index) =>
    items.slice(index * COLUMNS_PER_QUERY, (index + 1) * COLUMNS_PER_QUERY),
  );
}
