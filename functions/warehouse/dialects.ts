// How each warehouse's SQL differs.
import type { Dialect } from "../ports/warehouse.ts";

const WORD = String.raw`[\p{L}_][\p{L}\p{N}_$]*`;
const BACKTICKED = String.raw`\x60(?:[^\x60\\]|\\.)*\x60`;
/** A project's name may hold dashes without quotes. Only the two parts after it tell that from a minus. */
const DASHED_PROJECT = String.raw`[a-z][a-z\d]*(?:-[a-z\d]+){1,14}(?=\.[\w\x60]+\.[\w\x60])`;
const DOUBLE_QUOTED = `"(?:[^"]|"")*"`;

const dottedName = (first: string, rest = first): RegExp =>
  new RegExp(`(?:${first})(?:\\.(?:${rest}))*`, "suy");

export const BIGQUERY: Dialect = {
  name: "bigquery",
  title: "BigQuery",
  quoteName: (name) => `\`${name.replace(/[\\`]/g, "\\$&")}\``,
  quoteText: (text) => `'${text.replace(/[\\']/g, "\\$&").replaceAll("\n", "\\n").replaceAll("\r", "\\r")}'`,
  castToText: (sql) => `CAST(${sql} AS STRING)`,
  runDateParameter: "@run_date",
  caseSensitiveSchemas: true,
  pseudoColumns: ["_PARTITIONTIME", "_PARTITIONDATE"],
  lineComment: /(?:--|#)[^\r\n]*/y,
  commentsNest: false,
  stringLiteral: /(?:r?b?|br)('''|"""|'|")(?:\\.|\\$|(?!\1)[^\\])*(?:\1|$)/isy,
  identifier: dottedName(`${DASHED_PROJECT}|${WORD}|${BACKTICKED}`, `${WORD}|${BACKTICKED}`),
  splitIdentifier: (name) => name.replaceAll("`", "").split("."),
};

export const DUCKDB: Dialect = {
  name: "duckdb",
  title: "DuckDB",
  quoteName: (name) => `"${name.replaceAll('"', '""')}"`,
  quoteText: (text) => `'${text.replaceAll("'", "''")}'`,
  castToText: (sql) => `CAST(${sql} AS VARCHAR)`,
  runDateParameter: "($1::DATE)",
  caseSensitiveSchemas: false,
  pseudoColumns: [],
  lineComment: /--[^\r\n]*/y,
  commentsNest: true,
  stringLiteral:
    /[eE]'(?:[^'\\]|\\.|\\$|'')*(?:'|$)|[bBxX]?'(?:[^']|'')*(?:'|$)|(\$(?:[A-Za-z_]\w*)?\$).*?(?:\1|$)/sy,
  identifier: dottedName(`${WORD}|${DOUBLE_QUOTED}`),
  splitIdentifier: (name) =>
    (name.match(/"(?:[^"]|"")*"|[^."]+/g) ?? []).map((part) =>
      part.startsWith('"') ? part.slice(1, -1).replaceAll('""', '"') : part,
    ),
};

export const DIALECTS: readonly Dialect[] = [BIGQUERY, DUCKDB];

/** Any other adapter's SQL is read as DuckDB's, which is the nearest to the standard. */
export function dialectOf(adapterType: string | null | undefined): Dialect {
  return DIALECTS.find(({ name }) => name === adapterType) ?? DUCKDB;
}
