// Whether two queries are the same. When unsure, they differ: a false alert costs a look, a missed one a wrong sync.
import { createHash } from "node:crypto";
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import type { Dialect } from "../../ports/warehouse.ts";
import { isBlank, type SqlToken, tokenize, withoutTerminator } from "../../warehouse/sql-tokens.ts";

export const MAX_SQL_LENGTH = 1_000_000;
const MAX_EDITED_LINES = 2000;

/** Reserved on every warehouse. Any other word may be a column, whose case Hightouch's mappings depend on. */
const KEYWORDS = new Set(
  `all and any array as asc between by case cast collate cross default desc distinct else end except exists
  false for from full group having in inner intersect interval is join lateral left like limit natural not null
  on or order outer qualify right select some then true union using when where window with`.split(/\s+/),
);

function spelling(token: SqlToken, previous?: SqlToken, next?: SqlToken): string | string[] {
  if (token.kind !== "name") return token.text;
  if (token.parts.length > 1) return token.parts;
  const word = token.text.toLowerCase();
  const isLabel = previous?.text === "." || previous?.text.toLowerCase() === "as" || next?.text === ":";
  const isFunction = next?.text === "(" && /^\w+$/.test(word);
  return !isLabel && (KEYWORDS.has(word) || isFunction) ? word : token.text;
}

/** Ignores white space, comments, a closing semicolon, the case of keywords and the quotes in a dotted name. */
export function fingerprint(sql: string, dialect: Dialect): string {
  const tokens = withoutTerminator(tokenize(sql, dialect));
  // Two strings with a line break between them are one string on DuckDB.
  const joinsStrings = (token: SqlToken, index: number): boolean =>
    token.text.includes("\n") && tokens[index - 1]?.kind === "string" && tokens[index + 1]?.kind === "string";
  const spellings = tokens
    .filter((token, index) => !isBlank(token) || joinsStrings(token, index))
    .map((token, index, kept) => (isBlank(token) ? "\n" : spelling(token, kept[index - 1], kept[index + 1])));
  return createHash("sha256").update(JSON.stringify(spellings)).digest("hex");
}

export function isSameSql(a: string, b: string, dialect: Dialect): boolean {
  return a === b || fingerprint(a, dialect) === fingerprint(b, dialect);
}

/** A unified diff from dbt's SQL to Hightouch's. */
export function diffText(dbtSql: string, liveSql: string): string {
  const [from, to] = [`${dbtSql.trim()}\n`, `${liveSql.trim()}\n`];
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY, maxEditLength: MAX_EDITED_LINES };
  // Line endings alone would mark every line, unless they are the whole difference, inside a string.
  const stripTrailingCr = from.replaceAll("\r", "") !== to.replaceAll("\r", "");
  const patch = createTwoFilesPatch("dbt", "Hightouch", from, to, undefined, undefined, {
    ...options,
    stripTrailingCr,
  });
  return patch?.trimEnd() ?? `More than ${MAX_EDITED_LINES} lines differ.`;
}
