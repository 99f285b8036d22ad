// What the names in DuckDB's SQL stand for, from its catalog.
import type { FoundTable } from "../../../functions/ports/warehouse.ts";
import { DUCKDB } from "../../../functions/warehouse/dialects.ts";
import type { RunSql } from "./versions.ts";

const RELATIONS = `
  SELECT database_name AS "database", schema_name AS "schema", table_name AS name, NULL AS sql FROM duckdb_tables()
  UNION ALL SELECT database_name, schema_name, view_name, sql FROM duckdb_views() WHERE NOT internal`;

/** A name that is left out may come from an extension or a Python plugin that only dbt loads. */
const STEADY_NAMES = `
  SELECT lower(name) AS name FROM (
    SELECT function_name AS name, internal AND (function_name = 'error' OR coalesce(stability, 'CONSISTENT') = 'CONSISTENT')
      AND (function_type = 'table_macro' OR NOT regexp_matches(coalesce(macro_definition, ''), 'current_|duckdb_')) AS is_steady
    FROM duckdb_functions()
    UNION ALL SELECT keyword_name, true FROM duckdb_keywords()
    UNION ALL SELECT type_name, true FROM duckdb_types()
    UNION ALL SELECT unnest(['coalesce', 'ifnull', 'if', 'try', 'date', 'unlist', 'unpack', 'grouping_id',
      'percentile_cont', 'percentile_disc']), true
  ) GROUP BY 1 HAVING bool_and(is_steady)`;

export async function definitions(ask: RunSql): Promise<string[]> {
  const types = await ask(
    "SELECT database_name, schema_name, type_name FROM duckdb_types() WHERE NOT internal",
  );
  const paths = types.map((row) => Object.values(row).map(String).map(DUCKDB.quoteName).join("."));
  const texts: string[] = [];
  // The catalog gives only the kind of each type.
  for (const path of paths)
    texts.push(`${path} ${(await ask(`SELECT typeof(NULL::${path}) AS type`))[0]?.type}`);
  // Unless the profile names a time zone, dbt's DuckDB takes the machine's.
  return [...texts, Intl.DateTimeFormat().resolvedOptions().timeZone];
}

/** The search path is dbt's own, so a name that leaves out its schema may mean a table in any. */
export async function findTables(ask: RunSql, names: string[][]): Promise<FoundTable[][]> {
  const byName = new Map<string, FoundTable[]>();
  for (const { sql, ...relation } of await ask(RELATIONS)) {
    const table = { ...relation, viewSql: sql ?? undefined } as FoundTable;
    byName.set(table.name.toLowerCase(), [...(byName.get(table.name.toLowerCase()) ?? []), table]);
  }
  return names.map((parts) => {
    const [name = "", second, third] = parts.map((part) => part.toLowerCase()).reverse();
    return (byName.get(name) ?? []).filter((table) => {
      const [database, schema] = [table.database.toLowerCase(), table.schema.toLowerCase()];
      if (third !== undefined) return third === database && second === schema;
      return second === undefined || second === schema || second === database;
    });
  });
}

export async function varyingFunctions(ask: RunSql, names: string[]): Promise<string[]> {
  const steady = new Set((await ask(STEADY_NAMES)).map(({ name }) => name));
  // In `email.lower()`, what comes before the dot is the first argument.
  return names.filter((name) => !steady.has(name.split(".").at(-1)));
}
