// What a model's SQL plainly does with the run date, and with the latest rows of its own table.
import type { DateFacts } from "./facts.ts";

type DateColumn = NonNullable<DateFacts["columns"]>[number];

/** A var or an environment variable that carries the run's time. */
export interface Carrier {
  isTime: boolean;
  /** Set when its whole value is the run date plus so many days. */
  days?: number;
}

/** The SQL with `§N§` wherever the run date plus N days stands, without its quotes and casts. */
export function markDates(code: string, macros: Map<string, string>, carriers: Map<string, Carrier>): string {
  const bodyOf = (name: string): string | undefined =>
    macros
      .get(name)
      ?.replace(/\{%-?\s*(end)?macro\b.*?%\}/gs, "")
      .replace(/\breturn\s*\((.*)\)/s, "$1")
      .trim();
  let sql = [code, ...macros.values()].join(";\n");
  for (const [, name, value] of sql.matchAll(/\{%-?\s*set\s+(\w+)\s*=\s*([^%]*?)\s*-?%\}/g))
    sql = sql.replace(new RegExp(`\\{\\{-?\\s*${name}\\s*-?\\}\\}`, "g"), () => `{{ ${value} }}`);
  for (let depth = 0; depth < 3; depth++)
    sql = sql.replace(/\{\{-?\s*(?:\w+\.)?(\w+)\(\s*\)\s*-?\}\}/g, (call, name) => bodyOf(name) ?? call);
  return sql
    .replace(
      /\{\{-?\s*(var|env_var)\s*\(\s*["']([^"']+)["']\s*(?:,[^{}|]*)?\)\s*-?\}\}/g,
      (all, call, name) => {
        const days = carriers.get(`${call} ${name}`)?.days;
        return days === undefined ? all : `§${days}§`;
      },
    )
    .replace(/(?:\bdate\s*)?["'](§-?\d+§)["'](?:\s*::\s*date)?/gi, "$1")
    .replace(/\b(?:cast|date)\s*\(\s*(§-?\d+§|[\w.]+)(?:\s+as\s+date)?\s*\)/gi, "$1")
    .replace(/\s*::\s*date\b/gi, "")
    .replace(
      /\(?§(-?\d+)§\s*([-+])\s*interval\s*'?(\d+)'?\s*days?\b'?/gi,
      (all, days, sign, more) => `${all.startsWith("(") ? "(" : ""}§${Number(days) + Number(sign + more)}§`,
    );
}

export interface DateUse {
  /** Only where one date stands by itself: after other arithmetic, a column could hold another date. */
  columns: DateColumn[];
  /** In lower case: the columns that are compared with the run date in any way. */
  compared: string[];
  /** In lower case: the columns whose value is made from the run date, such as a surrogate key. */
  derived: string[];
}

function aliasOf(sql: string, column: string): string {
  return new RegExp(`(?:\\bselect|,)\\s*(?:\\w+\\.)?${column}\\s+as\\s+(\\w+)`, "i").exec(sql)?.[1] ?? column;
}

/** The expression in a select list that ends at this place. */
function expressionBefore(sql: string, end: number): string {
  let [start, depth] = [end, 0];
  for (; start > 0; start--) {
    const char = sql[start - 1];
    if (depth === 0 && (char === "," || char === "(")) break;
    depth += char === ")" ? 1 : char === "(" ? -1 : 0;
  }
  return (
    sql
      .slice(start, end)
      .split(/\bselect\b/i)
      .at(-1) ?? ""
  );
}

/** Takes SQL from `markDates`. */
export function dateUseIn(sql: string): DateUse {
  const selected = [...sql.matchAll(/(?:\bselect|,)\s*§(-?\d+)§\s+as\s+(\w+)/gi)].map(([, days, name]) => ({
    name: String(name),
    days: Number(days),
  }));
  const oneDay = [
    ...sql.matchAll(/\b(?:where|and)\s+(?:\w+\.)?(\w+)\s*=\s*§(-?\d+)§(?!\s*[-+])/gi),
    ...[...sql.matchAll(/(\w+)\s*>=\s*§(-?\d+)§\s+and\s+(?:\w+\.)?\1\s*<\s*§(-?\d+)§(?!\s*[-+])/gi)].filter(
      ([, , from, to]) => Number(to) === Number(from) + 1,
    ),
  ].map(([, column, days]) => ({ name: aliasOf(sql, String(column)), days: Number(days) }));
  const compared = [...sql.matchAll(/(\w+)(?:\s*[<>=]+|\s+between\s[^§;]{0,80}?)\s*§/gi)].flatMap(
    ([, column]) => [String(column), aliasOf(sql, String(column))],
  );
  const derived = [...sql.matchAll(/\sas\s+(\w+)/gi)].flatMap(({ 1: name, index }) => {
    const expression = expressionBefore(sql, index);
    // Not a comparison, nor the month or week that the date is in.
    return expression.includes("§") && !/[<>=]|trunc|\bfrom\b/i.test(expression) ? String(name) : [];
  });
  const lower = (names: string[]): string[] => names.map((name) => name.toLowerCase());
  return { columns: [...selected, ...oneDay], compared: lower(compared), derived: lower(derived) };
}

const WATERMARK =
  />=?\s*(?:coalesce\s*\(\s*)?\(\s*select\s+(?:coalesce\s*\(\s*)?max\s*\(\s*(?:\w+\.)?(\w+)[^;]{0,120}?\bfrom\s*\{\{-?\s*this\b/i;

/** The column in `> (select max(column) from {{ this }})`. */
export const watermarkIn = (code: string): string | undefined => WATERMARK.exec(code)?.[1];

const CLOCK =
  /(?:\bnow\s*\(|current_timestamp|current_datetime|run_started_at)[^,]{0,60}?\sas\s+(\w+)\s*(?:,|\bfrom\b)/gi;

/** In lower case: the columns that get the time of the build, and so are new in a row for any date. */
export const clockColumnsIn = (code: string): string[] =>
  [...code.matchAll(CLOCK)].map(([, name]) => String(name).toLowerCase());
