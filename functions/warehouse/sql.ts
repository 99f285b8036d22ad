// What both warehouses need to know about a piece of SQL before they send it.

import { formatNumber } from "../lib/text.ts";
import { type Query, type Relation, type Warehouse, WarehouseError } from "../ports/warehouse.ts";

type Dialect = Warehouse["dialect"];

export const MAX_ROWS = 100_000;

/** A poll comes round again, so it gives up sooner than other work. */
export function timeLimitMs({ purpose }: Pick<Query, "purpose">): number {
  return purpose === "poll" ? 60_000 : 480_000;
}

const COMMENTS_AND_QUOTES: Record<Dialect, RegExp> = {
  duckdb:
    /--.*|\/\*[\s\S]*?\*\/|(?<![\w$])[eE]'(?:[^'\\]|\\[\s\S]|'')*'|'[^']*'|"[^"]*"|(?<![\w$])\$([A-Za-z_]\w*|)\$[\s\S]*?\$\1\$/g,
  bigquery: /--.*|#.*|\/\*[\s\S]*?\*\/|('''|"""|'|"|`)(?:\\[\s\S]|[^\\])*?\1/g,
};

/** The SQL with its comments, strings and quoted names blanked, and every position kept. */
function codeOf(sql: string, dialect: Dialect): string {
  return sql.replace(COMMENTS_AND_QUOTES[dialect], (text) => " ".repeat(text.length));
}

/** Spells `@run_date` as `placeholder`. `runDate` is set only when the SQL uses it. */
export function bindRunDate(query: Query, dialect: Dialect, placeholder: string): Query {
  const code = codeOf(query.sql, dialect);
  let used = false;
  const sql = query.sql.replace(/(?<![\w@])@run_date\b/gi, (text, offset: number) => {
    if (code[offset] !== "@") return text;
    used = true;
    return placeholder;
  });
  if (used && !query.runDate) throw new WarehouseError("other", "@run_date has no value in this query.");
  return { ...query, sql, runDate: used ? query.runDate : undefined };
}

/** A readiness check runs every minute, in dry runs too, so it must not be able to write. */
export function requireOneRead(sql: string, dialect: Dialect): void {
  const code = codeOf(sql, dialect).trim();
  if (!/^[\s(]*(select|with|from|values)\b/i.test(code)) {
    throw new WarehouseError("other", "The SQL must be a query that starts with SELECT or WITH.");
  }
  if (/;[^;]*[^\s;]/.test(code)) {
    throw new WarehouseError("other", "The SQL must be one query, but more follows a semicolon.");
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

export function quoteText(text: string, dialect: Dialect): string {
  if (dialect === "duckdb") return `'${text.replaceAll("'", "''")}'`;
  return `'${text.replace(/[\\']/g, "\\$&").replaceAll("\n", "\\n").replaceAll("\r", "\\r")}'`;
}
