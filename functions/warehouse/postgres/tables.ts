// What PostgreSQL holds under a name, and a digest of it, since it keeps no change times.
import { createHash } from "node:crypto";
import type { Relation, Row, SchemaRef, TableDetails, TableVersion } from "../../ports/warehouse.ts";
import { POSTGRES } from "../dialects.ts";
import { digestVersions, oneRowEach, TOO_LARGE } from "../digests.ts";
import { unknownVersion } from "../versions.ts";
import type { Statements } from "./connection.ts";

/** By the planner's estimate. PostgreSQL has to read a table to count it. */
export const MAX_SCANNED_ROWS = 20_000_000;
const LOCK_WAIT = "10s";

export interface PostgresTable {
  path: string;
  /** It stores its rows, which a view and a foreign table don't. */
  isStored: boolean;
  estimatedRows: number;
  columns: TableDetails["columns"];
  definition: string | null;
  hasRowSecurity: boolean;
  collations: string | null;
  /** Another table has its name in lower case, which is the one that dbt reads unless it quotes. */
  hasNamesake: boolean;
  /** A truncate replaces it. */
  file: string;
}

const LOOK_UP = `
  SELECT wanted.place, c.relkind IN ('r', 'p') OR (c.relkind = 'm' AND c.relispopulated) AS "isStored",
    c.reltuples::float8 AS "estimatedRows", c.relrowsecurity AS "hasRowSecurity", c.relfilenode::text AS file,
    (SELECT string_agg(attname || ' ' || collname, ', ' ORDER BY attnum) FROM pg_attribute
       JOIN pg_collation l ON l.oid = attcollation WHERE attrelid = c.oid AND collname <> 'default') AS collations,
    EXISTS (SELECT FROM pg_class o JOIN pg_namespace s ON s.oid = o.relnamespace
       WHERE o.oid <> c.oid AND o.relname = lower(c.relname)::name AND s.nspname = lower(n.nspname)::name) AS "hasNamesake",
    CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) END AS definition,
    (SELECT coalesce(json_agg(json_build_object('name', attname, 'type', upper(format_type(atttypid, atttypmod)))
       ORDER BY attnum), '[]') FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS columns
  FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS wanted (schema, name, place)
  JOIN pg_namespace n ON n.nspname = wanted.schema::name
  JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = wanted.name::name AND c.relkind IN ('r', 'p', 'm', 'v', 'f')`;

export const pathOf = ({ schema, name }: SchemaRef & { name?: string }): string =>
  (name === undefined ? [schema] : [schema, name]).map(POSTGRES.quoteName).join(".");

export const digestOf = (value: unknown): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("base64url").slice(0, 22);

/** One for each, in the same order, and undefined for one that is missing. It ignores `database`. */
export async function lookUp(
  { rows }: Statements,
  tables: Relation[],
): Promise<(PostgresTable | undefined)[]> {
  const found = await rows(LOOK_UP, [tables.map(({ schema }) => schema), tables.map(({ name }) => name)]);
  const byPlace = new Map(found.map((row) => [Number(row.place), row as unknown as PostgresTable]));
  return tables.map((table, index) => {
    const row = byPlace.get(index + 1);
    return row && { ...row, path: pathOf(table) };
  });
}

export async function countRows({ rows }: Statements, { path }: PostgresTable): Promise<number> {
  return Number((await rows(`SELECT count(*) AS n FROM ${path}`))[0]?.n);
}

/**
 * A sum of each row's hash, so the order of the rows doesn't count. A row's text tells NULL from ''.
 * `writers` sums the transactions that wrote the rows.
 */
function sumsSql({ path, isStored }: PostgresTable): string {
  const half = (from: number): string => `sum(('x' || substr(hash, ${from}, 16))::bit(64)::bigint)::text`;
  return `SELECT count(*) AS n, ${half(1)} AS high, ${half(17)} AS low, sum(writer::text::bigint)::text AS writers
    FROM (SELECT md5(ROW(t.*)::text) AS hash, ${isStored ? "t.xmin" : "0"} AS writer FROM ${path} AS t OFFSET 0) AS hashes`;
}

const STEADY_TEXT = "SELECT set_config('timezone', 'UTC', true), set_config('extra_float_digits', '3', true)";

function digestOfSums(columns: unknown, { n, high, low }: Row = {}): { version: string; rows: number } {
  return { version: digestOf([columns, { n, high, low }]), rows: Number(n) };
}

export async function digestRows(
  { rows }: Statements,
  table: PostgresTable,
): Promise<{ version: string; rows: number }> {
  await rows(STEADY_TEXT);
  return digestOfSums(table.columns, (await rows(sumsSql(table)))[0]);
}

export async function tableVersions(
  statements: Statements,
  database: string,
  tables: Relation[],
): Promise<TableVersion[]> {
  const { rows } = statements;
  const found = await lookUp(statements, tables);
  const entries = tables.map((relation, index): PostgresTable | TableVersion => {
    const table = found[index];
    if (relation.database !== database) return unknownVersion(`it is not in the database ${database}`);
    if (relation.name.includes("*")) return unknownVersion("it is a wildcard");
    if (!table) return { state: "absent" };
    if (table.hasNamesake) return unknownVersion("another table has the same name in lower case");
    if (!table.isStored) return unknownVersion("it is a view or a foreign table");
    return table.estimatedRows > MAX_SCANNED_ROWS ? unknownVersion(TOO_LARGE) : table;
  });
  // A loader that holds a table's lock must not hold up the night for long.
  await rows(`${STEADY_TEXT}, set_config('lock_timeout', '${LOCK_WAIT}', true)`);
  await rows("SAVEPOINT each_batch");
  // Frees the tables' locks, and lets the transaction go on after a table that can't be read.
  const askEach = (queries: string[]): Promise<Row[]> =>
    rows(oneRowEach(queries)).finally(() => rows("ROLLBACK TO each_batch"));
  return digestVersions<PostgresTable>(entries, {
    count: async (some) =>
      (await askEach(some.map(({ path }) => `SELECT count(*) AS n FROM ${path}`))).map(({ n }) => Number(n)),
    digest: async (some) =>
      (await askEach(some.map(sumsSql))).map((sums, index) => ({
        ...digestOfSums(some[index]?.columns, sums),
        collations: some[index]?.collations ?? undefined,
        writes: `${some[index]?.file} ${sums.writers}`,
        // A view reads it with the rights of the view's owner.
        changesUnwritten: some[index]?.hasRowSecurity ? "row security may hide some of its rows" : undefined,
      })),
  });
}
