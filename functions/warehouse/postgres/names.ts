// What the names in PostgreSQL's SQL stand for, from its catalog.
import type { FoundTable } from "../../ports/warehouse.ts";
import type { Statements } from "./connection.ts";

/** A name is given without its quotes, so it may be meant as it is or in lower case. */
const RELATIONS = `
  SELECT wanted.place, current_database() AS database, n.nspname AS schema, c.relname AS name,
    CASE WHEN c.relkind = 'v' THEN pg_get_viewdef(c.oid) END AS sql
  FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS wanted (schema, name, place)
  JOIN pg_class c ON c.relname IN (wanted.name::name, lower(wanted.name)::name) AND c.relkind IN ('r', 'p', 'm', 'v', 'f')
  JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE n.nspname IN (wanted.schema::name, lower(wanted.schema)::name)
    OR (wanted.schema IS NULL AND pg_table_is_visible(c.oid))`;

/** Built-in functions that are only STABLE because they follow the time zone or the locale. */
const FOLLOWS_LOCALE = `^(age|array_to_(json|string)|concat(_ws)?|convert(_from|_to)?|date(_.*)?|extract|format|generate_series|jsonb?_.*|length|make_timestamptz|money|numeric|overlaps|quote_.*|row_to_json|time(stamp)?(tz)?|timezone|(plain|phrase|websearch_)?to_(char|date|jsonb?|number|timestamp|tsquery|tsvector)|ts_headline)$`;

/** Anyone may declare a function of their own IMMUTABLE and then replace it, so only compiled ones are believed. */
const VARYING = `
  SELECT DISTINCT lower(p.proname) AS name FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
  WHERE lower(p.proname) = ANY ($1::text[]) AND NOT CASE
    WHEN p.pronamespace = 'pg_catalog'::regnamespace THEN p.provolatile = 'i' OR (p.provolatile = 's' AND p.proname ~ $2)
    ELSE p.provolatile = 'i' AND l.lanname = 'c' END`;

const USERS = "NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)";

/** Without the type that each table has of its own. */
const DEFINITIONS = `
  SELECT concat_ws(' ', t.oid::regtype, format_type(nullif(t.typbasetype, 0), t.typtypmod), t.typnotnull,
      (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
      (SELECT json_agg(pg_get_constraintdef(oid) ORDER BY conname) FROM pg_constraint WHERE contypid = t.oid),
      (SELECT json_agg(attname || ' ' || format_type(atttypid, atttypmod) ORDER BY attnum) FROM pg_attribute
        WHERE attrelid = t.typrelid AND NOT attisdropped),
      (SELECT rngsubtype::regtype FROM pg_range WHERE rngtypid = t.oid)) AS text
    FROM pg_type t LEFT JOIN pg_class c ON c.oid = t.typrelid
    WHERE t.typnamespace ${USERS} AND (t.typtype IN ('e', 'd', 'r') OR c.relkind = 'c')
  UNION ALL SELECT concat_ws(' ', oid::regoperator, pg_get_functiondef(oprcode)) FROM pg_operator WHERE oprnamespace ${USERS}
  UNION ALL SELECT concat_ws(' ', castsource::regtype, casttarget::regtype, castcontext, pg_get_functiondef(p.oid))
    FROM pg_cast JOIN pg_proc p ON p.oid = castfunc WHERE p.pronamespace ${USERS}
  UNION ALL SELECT (to_jsonb(c) - 'oid')::text FROM pg_collation c WHERE collnamespace ${USERS}
  UNION ALL SELECT extname || ' ' || extversion FROM pg_extension
  UNION ALL SELECT name || ' ' || reset_val FROM pg_settings WHERE name IN
    ('TimeZone', 'DateStyle', 'IntervalStyle', 'lc_monetary', 'lc_numeric', 'lc_time', 'default_text_search_config')`;

export async function definitions({ rows }: Statements): Promise<string[]> {
  return (await rows(DEFINITIONS)).map(({ text }) => String(text));
}

export async function findTables({ rows }: Statements, names: string[][]): Promise<FoundTable[][]> {
  const found: FoundTable[][] = names.map(() => []);
  const values = [names.map((parts) => parts.at(-2) ?? null), names.map((parts) => parts.at(-1))];
  for (const { place, sql, ...relation } of await rows(RELATIONS, values))
    found[Number(place) - 1]?.push({ ...relation, viewSql: sql ?? undefined } as FoundTable);
  return found;
}

/** The catalog has every function, so a name that it lacks is syntax, such as COALESCE. */
export async function varyingFunctions({ rows }: Statements, names: string[]): Promise<string[]> {
  const bare = (name: string): string | undefined => name.split(".").at(-1);
  const varying = new Set((await rows(VARYING, [names.map(bare), FOLLOWS_LOCALE])).map(({ name }) => name));
  return names.filter((name) => varying.has(bare(name)));
}
