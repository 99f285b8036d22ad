// DuckDB keeps no change times, so a table's version is a digest of what it holds.
import { createHash } from "node:crypto";
import type { Relation, Row, TableVersion } from "../../../functions/ports/warehouse.ts";
import { DUCKDB } from "../../../functions/warehouse/dialects.ts";
import { digestVersions, oneRowEach } from "../../../functions/warehouse/digests.ts";
import { quotedPath } from "../../../functions/warehouse/sql.ts";

export type RunSql = (sql: string, values?: string[]) => Promise<Row[]>;
type Columns = { name: string; type: string }[];
type StoredTable = Relation & { columns: Columns; collations?: string };

const { quoteName } = DUCKDB;
const pathOf = (table: Relation): string => quotedPath(DUCKDB, table);

export const digestOf = (value: unknown): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("base64url").slice(0, 22);

/** Of each value's text, since DuckDB's own hash equates `[]` with NULL, and a month with 30 days. */
function sumsSql(table: Relation, columns: Columns): string {
  // The length keeps one value from running into the next, and NULL apart from any text.
  const values = columns
    .map(({ name }) => `CAST(${quoteName(name)} AS VARCHAR)`)
    .map((text) => `coalesce(strlen(${text}) || ':' || ${text}, '-')`);
  // In halves, since a sum of 128-bit numbers is rounded, and would depend on the order of the rows.
  return `SELECT count(*) AS n,
      sum((hash & 18446744073709551615::UHUGEINT)::UBIGINT)::VARCHAR AS low, sum((hash >> 64)::UBIGINT)::VARCHAR AS high
    FROM (SELECT md5_number(concat(${values.join(", ")})) AS hash FROM ${pathOf(table)})`;
}

const digestOfSums = (columns: unknown, { n, low, high }: Row = {}): string =>
  digestOf([columns, [[n, low, high]]]);

export async function tableDigest(ask: RunSql, table: Relation, columns: Columns): Promise<string> {
  return digestOfSums(columns, (await ask(sumsSql(table, columns)))[0]);
}

export async function readDigests(ask: RunSql, tables: Relation[]): Promise<TableVersion[]> {
  const listed = await ask(`
    SELECT database_name, schema_name, table_name, any_value(t.table_oid) IS NOT NULL AS is_table,
      any_value(t.sql) FILTER (contains(t.sql, ' COLLATE ')) AS collations,
      list({'name': column_name, 'type': data_type} ORDER BY column_index) AS columns
    FROM duckdb_columns() c LEFT JOIN duckdb_tables() t USING (database_name, schema_name, table_name)
    WHERE NOT c.internal GROUP BY 1, 2, 3`);
  const keyOf = (...parts: unknown[]): string => JSON.stringify(parts).toLowerCase();
  const byName = new Map(
    listed.map((row) => [keyOf(row.database_name, row.schema_name, row.table_name), row]),
  );
  const attached = await ask("SELECT database_name FROM duckdb_databases()");
  const databases = new Set(attached.map((row) => keyOf(row.database_name)));

  const lookUp = (table: Relation): TableVersion | StoredTable => {
    if (!databases.has(keyOf(table.database)))
      return { state: "unknown", reason: `sunup can't open the database ${table.database}` };
    if (table.name.includes("*")) return { state: "unknown", reason: "it is a wildcard" };
    const found = byName.get(keyOf(table.database, table.schema, table.name));
    if (!found) return { state: "absent" };
    if (!found.is_table) return { state: "unknown", reason: "it is a view" };
    return { ...table, columns: found.columns as Columns, collations: found.collations?.toString() };
  };
  let timeOut: Error | undefined;
  const askEach = async (queries: string[]): Promise<Row[]> => {
    if (timeOut) throw timeOut;
    return ask(oneRowEach(queries)).catch((error: Error) => {
      // The time limit interrupts only once.
      if (/^INTERRUPT Error/i.test(error.message)) timeOut = new Error("reading it took too long");
      throw timeOut ?? error;
    });
  };
  return digestVersions<StoredTable>(tables.map(lookUp), {
    count: async (some) =>
      (await askEach(some.map((table) => `SELECT count(*) AS n FROM ${pathOf(table)}`))).map(({ n }) =>
        Number(n),
      ),
    digest: async (some) =>
      (await askEach(some.map((table) => sumsSql(table, table.columns)))).map((sums, index) => ({
        version: digestOfSums(some[index]?.columns, sums),
        rows: Number(sums.n),
        collations: some[index]?.collations,
        changesUnwritten: some[index]?.columns.some(({ type }) => type.includes("UNION("))
          ? "a digest can't tell the members of a UNION column apart"
          : undefined,
      })),
  });
}
