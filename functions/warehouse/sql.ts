// What every adapter needs to know about a piece of SQL before it sends it.

import { formatNumber } from "../lib/text.ts";
import { type Dialect, type Query, type Relation, WarehouseError } from "../ports/warehouse.ts";
import { tokenize } from "./sql-tokens.ts";

export const MAX_ROWS = 100_000;

export const quotedPath = ({ quoteName }: Dialect, { database, schema, name }: Relation): string =>
  [database, schema, name].map(quoteName).join(".");

/** A poll is repeated, so it gives up sooner than other work. */
export function timeLimitMs({ purpose }: Pick<Query, "purpose">): number {
  return purpose === "poll" ? 60_000 : 480_000;
}

const badSql = (message: string): WarehouseError =>
  new WarehouseError("other", message, { isPermanent: true });

/** The SQL with its comments, strings and quoted names blanked, and every position kept. */
function codeOf(sql: string, dialect: Dialect): string {
  return tokenize(sql, dialect)
    .map(({ kind, text }) =>
      kind === "symbol" || (kind === "name" && !/["`]/.test(text)) ? text : " ".repeat(text.length),
    )
    .join("");
}

/** Spells `@run_date` as the dialect does. `runDate` is set only when the SQL uses it. */
export function bindRunDate(query: Query, dialect: Dialect): Query {
  const code = codeOf(query.sql, dialect);
  let used = false;
  const sql = query.sql.replace(/(?<![\w@])@run_date\b/gi, (text, offset: number) => {
    if (code[offset] !== "@") return text;
    used = true;
    return dialect.runDateParameter;
  });
  if (used && !query.runDate) throw badSql("@run_date has no value in this query.");
  return { ...query, sql, runDate: used ? query.runDate : undefined };
}

/** A readiness check runs every minute, in dry runs too, so it must not be able to write. */
export function requireOneRead(sql: string, dialect: Dialect): void {
  const code = codeOf(sql, dialect).trim();
  if (!/^[\s(]*(select|with|from|values)\b/i.test(code)) {
    throw badSql("The SQL must be a query that starts with SELECT or WITH.");
  }
  if (/;[^;]*[^\s;]/.test(code)) {
    throw badSql("The SQL must be one query, but more follows a semicolon.");
  }
}

export function tooManyRows(): WarehouseError {
  return new WarehouseError("other", `The query gives more than ${formatNumber(MAX_ROWS)} rows.`);
}

/** Splits `table`, `schema.table` or `database.schema.table`, and fills in what is left out. */
export function parseTableName(table: string, defaults: { database: string; schema: string }): Relation {
  const [name = "", schema = defaults.schema, ...database] = table.split(".").reverse();
  // A project in a domain is spelt example.com:project.
  return { database: database.reverse().join(".") || defaults.database, schema, name };
}

/** The text as a BigQuery label, shortened and respelt as dbt does it. */
export function asLabel(text: string): string {
  return text
    .toLowerCase()
    .replace(/[^a-z0-9_-]/gu, "_")
    .slice(0, 63);
}
