// What makes the same SQL give other rows from the same tables.
import * as z from "zod";
import type { Dialect } from "../../ports/warehouse.ts";

export const varyingSchema = z.object({
  kind: z.enum(["clock", "chance", "session", "file", "function", "table", "unreadable"]),
  text: z.string(),
  /** In the compiled SQL. */
  line: z.number(),
});

export type Varying = z.output<typeof varyingSchema>;
type Kind = Varying["kind"];

const PHRASES: Record<Kind, string> = {
  clock: "it reads the clock",
  chance: "it depends on chance",
  session: "it reads a setting of the session",
  file: "it reads a file",
  function: "it calls a function that may give another answer each time",
  table: "it reads a table that sunup can't find",
  unreadable: "sunup can't tell what its SQL reads",
};

export function describeVarying({ kind, text, line }: Varying): string {
  return `${PHRASES[kind]} (${text}, line ${line})`;
}

const byWord = (words: Partial<Record<Kind, string>>): Map<string, Kind> =>
  new Map(
    Object.entries(words).flatMap(([kind, text]) =>
      text.split(/\s+/).map((word): [string, Kind] => [word, kind as Kind]),
    ),
  );

/** These need no parentheses. */
const WORDS = byWord({
  clock: `current_date current_time current_timestamp current_datetime localtime localtimestamp sysdate
    systimestamp`,
  chance: "tablesample",
  session: "current_user current_role current_schema current_catalog session_user system_user",
});

const CALLS = byWord({
  clock: `now today ago getdate get_current_time get_current_timestamp current_localtime current_localtimestamp
    transaction_timestamp statement_timestamp clock_timestamp timeofday pg_postmaster_start_time pg_conf_load_time`,
  chance: `rand random random_normal setseed uuid uuidv4 uuidv7 generate_uuid gen_random_uuid gen_random_bytes
    uuid_generate_v1 uuid_generate_v1mc uuid_generate_v4 nextval currval lastval setval array_shuffle array_sample
    reservoir_quantile`,
  session: `current_setting set_config getvariable getenv version current_database current_schemas current_query
    txid_current`,
});

export function kindOfWord(word: string, dialect: Dialect): Kind | undefined {
  // Elsewhere this is an ordinary column's name.
  if (word === "user" && dialect.name === "postgres") return "session";
  // System columns, which are no part of a digest.
  if (dialect.name === "postgres" && /^([xc]m(in|ax)|ctid|tableoid)$/.test(word)) return "unreadable";
  return WORDS.get(word);
}

export function kindOfCall(name: string, argumentCount: number): Kind | undefined {
  // With one argument, it counts from today.
  if (name === "age" && argumentCount === 1) return "clock";
  return CALLS.get(name) ?? WORDS.get(name);
}

const RELATIVE_TIME = /\b(now|today|tomorrow|yesterday)\b/i;
const REST_OF_A_TIME =
  /\b(now|today|tomorrow|yesterday|allballs|infinity|utc|z|[ap]m|[a-z]{2,3}t|\w+\/\w+)\b/gi;

/** PostgreSQL reads 'today' as a date wherever one is expected, with no cast. DuckDB and BigQuery refuse it. */
export function isRelativeTime(literal: string, dialect: Dialect): boolean {
  if (dialect.name === "duckdb" || dialect.name === "bigquery" || !RELATIVE_TIME.test(literal)) return false;
  return !/\p{L}/u.test(literal.replace(/^e'|\$\w*\$/gi, " ").replace(REST_OF_A_TIME, ""));
}

const MAKES_ROWS = new Set("unnest generate_series range repeat json_each json_tree".split(" "));

/** For a function in a FROM clause. PostgreSQL's catalog says which of its own can vary. */
export function kindOfTableFunction(name: string, dialect: Dialect): Kind | undefined {
  if (dialect.name === "postgres" || MAKES_ROWS.has(name)) return undefined;
  return /^(read_|parquet_|st_read|glob$|sniff_csv$)|_scan$/.test(name) ? "file" : "function";
}
