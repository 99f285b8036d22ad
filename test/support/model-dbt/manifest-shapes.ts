// The fields and defaults of manifest.json, as dbt 1.11 writes them.
import { createHash } from "node:crypto";

// biome-ignore lint/suspicious/noExplicitAny: dbt's JSON and the project's YAML have no fixed shape
export type Json = Record<string, any>;

export const DBT_VERSION = "1.11.16";

export const hash = (text: string, algorithm = "sha256"): string =>
  createHash(algorithm).update(text).digest("hex");

export const relationName = (...parts: string[]): string => parts.map((part) => `"${part}"`).join(".");

export const listOf = <T>(value: T | T[] | null | undefined): T[] => (value ? ([value].flat() as T[]) : []);

const nulls = (names: string): Json => Object.fromEntries(names.split(" ").map((name) => [name, null]));

export function defaultConfig(type: string): Json {
  const shared = {
    enabled: true,
    ...nulls("alias schema database group static_analysis"),
    tags: [],
    meta: {},
  };
  if (type === "test") {
    return {
      ...{ ...shared, ...nulls("store_failures store_failures_as where limit") },
      ...{ schema: "dbt_test__audit", materialized: "test", severity: "ERROR" },
      ...{ fail_calc: "count(*)", warn_if: "!= 0", error_if: "!= 0" },
    };
  }
  const own = {
    model: { access: "protected", freshness: null },
    seed: { materialized: "seed", delimiter: ",", quote_columns: null },
    snapshot: {
      materialized: "snapshot",
      ...nulls("strategy target_schema target_database updated_at check_cols dbt_valid_to_current"),
      snapshot_meta_column_names: nulls(
        "dbt_valid_to dbt_valid_from dbt_scd_id dbt_updated_at dbt_is_deleted",
      ),
    },
  };
  return {
    ...shared,
    ...nulls("incremental_strategy batch_size begin full_refresh unique_key event_time concurrent_batches"),
    ...{ materialized: "view", lookback: 1, persist_docs: {}, "post-hook": [], "pre-hook": [], quoting: {} },
    ...{ column_types: {}, on_schema_change: "ignore", on_configuration_change: "apply", grants: {} },
    ...{ packages: [], docs: { show: true, node_color: null } },
    contract: { enforced: false, alias_types: true },
    ...own[type],
  };
}

/** Tags and hooks add up, meta is merged, and anything else is replaced. */
export function addConfig(config: Json, layer: Json): void {
  for (const [key, value] of Object.entries(layer)) {
    if (key === "tags") config.tags = [...config.tags, ...listOf(value)];
    else if (key === "meta") config.meta = { ...config.meta, ...value };
    else if (key === "begin") config.begin = `${value}T00:00:00`.replace(" ", "T").slice(0, 19);
    else if (key.endsWith("-hook")) {
      const hooks = listOf(value).map((hook) => (typeof hook === "string" ? { sql: hook } : hook));
      config[key] = [...config[key], ...hooks.map((hook) => ({ transaction: true, index: null, ...hook }))];
    } else config[key] = value;
  }
}

export function nodeFields(type: string): Json {
  const shared = {
    ...{ description: "", columns: {}, docs: { show: true, node_color: null }, doc_blocks: [] },
    ...nulls("group patch_path build_path"),
  };
  if (type === "seed") return shared;
  return {
    ...{ ...shared, language: "sql", metrics: [], functions: [], compiled_path: null },
    contract: { enforced: false, alias_types: true, checksum: null },
    ...(type === "model" && { access: "protected", constraints: [], primary_key: [] }),
    ...(type === "model" && nulls("version latest_version deprecation_date time_spine")),
  };
}

export function columnsOf(columns: Json[] = []): Json {
  const column = ({ name, description = "", data_type = null, meta = {} }: Json): Json => ({
    ...{ name, description, meta, data_type, constraints: [], quote: null, config: { meta, tags: [] } },
    ...{ tags: [], granularity: null, doc_blocks: [] },
  });
  return Object.fromEntries(columns.map((entry) => [entry.name, column(entry)]));
}

export function macroOf(project: string, name: string, path: string, macro_sql: string): Json {
  return {
    ...{ name, resource_type: "macro", package_name: project, path, original_file_path: path, macro_sql },
    ...{ unique_id: `macro.${project}.${name}`, depends_on: { macros: [] }, description: "", meta: {} },
    ...{ docs: { show: true, node_color: null }, patch_path: null, arguments: [], supported_languages: null },
  };
}

/** dbt's own macros that a node can reach. The model carries them out in code, so they have no body. */
export const BUILT_IN_MACROS = Object.entries({
  dbt: `is_incremental get_where_subquery test_not_null test_unique test_accepted_values test_relationships
    materialization_snapshot_default materialization_seed_default materialization_test_default`,
  dbt_duckdb: "materialization_view_duckdb materialization_table_duckdb materialization_incremental_duckdb",
}).flatMap(([project, names]) =>
  names
    .split(/\s+/)
    .map((name) => macroOf(project, name, `macros/${name}.sql`, `{% macro ${name}() %}{% endmacro %}`)),
);
