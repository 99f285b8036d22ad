// One short description of a dbt project, and the files that both real dbt and the model read.
import { stringify } from "yaml";

export interface SourceDescription {
  /** As in CREATE TABLE. Without it, no table is made. */
  columns?: string;
  rows?: object[];
  /** The rest goes under the table's `config`: loaded_at_field, freshness, event_time, meta, tags. */
  [config: string]: unknown;
}

export interface ProjectDescription {
  /** By "schema.table", which is also source('schema', 'table'). */
  sources?: Record<string, SourceDescription>;
  /** SQL by name. A model is a table unless its config() says otherwise. */
  models?: Record<string, string>;
  /** CSV by name. */
  seeds?: Record<string, string>;
  /** What stands between {% snapshot %} and {% endsnapshot %}. */
  snapshots?: Record<string, string>;
  /** The body by signature: { "cents(x)": "{{ x }} * 100" }. */
  macros?: Record<string, string>;
  /** Singular tests: SQL by name. */
  tests?: Record<string, string>;
  /** Generic tests by "model.column", as in YAML: { "orders.id": ["not_null"] }. */
  columnTests?: Record<string, unknown[]>;
  /** The models that each dashboard reads. */
  exposures?: Record<string, string[]>;
  vars?: Record<string, unknown>;
  /** Added to dbt_project.yml. */
  dbtProject?: object;
  /** Any other file. Text is written as it is, and anything else as YAML. */
  files?: Record<string, string | object>;
}

/** Each entry replaces the one of that name, and null removes it. */
export type ProjectChange = { [Part in keyof ProjectDescription]?: Record<string, unknown> };

/** The schema of each target. */
export const TARGETS = { prod: "analytics", dev: "dev", ci: "ci" };
export const DATABASE_FILE = "warehouse.duckdb";

export function changed(project: ProjectDescription, change: ProjectChange): ProjectDescription {
  const parts = Object.entries(change).map(([part, entries]) => [
    part,
    Object.fromEntries(
      Object.entries({ ...project[part], ...entries }).filter(([, value]) => value !== null),
    ),
  ]);
  return { ...project, ...Object.fromEntries(parts) };
}

/** { "a.x": 1, "a.y": 2 } gives [["a", [["x", 1], ["y", 2]]]]. */
function byFirstName<T>(entries: Record<string, T> = {}): [string, [string, T][]][] {
  const groups = new Map<string, [string, T][]>();
  for (const [key, value] of Object.entries(entries)) {
    const [first, second] = key.split(".");
    groups.set(first, [...(groups.get(first) ?? []), [second, value]]);
  }
  return [...groups];
}

export function filesOf(project: ProjectDescription): Record<string, string> {
  const outputs = Object.entries(TARGETS).map(([name, schema]) => [
    name,
    { type: "duckdb", path: DATABASE_FILE, schema, threads: 1, settings: { TimeZone: "UTC" } },
  ]);
  const files: Record<string, string | object> = {
    "profiles.yml": { shop: { target: "prod", outputs: Object.fromEntries(outputs) } },
    "dbt_project.yml": {
      ...{ name: "shop", profile: "shop", vars: project.vars ?? {} },
      models: { "+materialized": "table" },
      ...project.dbtProject,
    },
    "models/_sources.yml": {
      sources: byFirstName(project.sources).map(([name, tables]) => ({
        name,
        tables: tables.map(([name, { columns: _columns, rows: _rows, ...config }]) => ({ name, config })),
      })),
    },
    "models/_exposures.yml": {
      exposures: Object.entries(project.exposures ?? {}).map(([name, models]) => ({
        ...{ name, type: "dashboard", owner: { name: "Data" } },
        depends_on: models.map((model) => `ref('${model}')`),
      })),
    },
  };
  for (const [name, sql] of Object.entries(project.models ?? {})) files[`models/${name}.sql`] = sql;
  for (const [name, csv] of Object.entries(project.seeds ?? {})) files[`seeds/${name}.csv`] = csv;
  for (const [name, sql] of Object.entries(project.tests ?? {})) files[`tests/${name}.sql`] = sql;
  for (const [name, sql] of Object.entries(project.snapshots ?? {}))
    files[`snapshots/${name}.sql`] = `{% snapshot ${name} %}${sql}{% endsnapshot %}`;
  for (const [signature, body] of Object.entries(project.macros ?? {}))
    files[`macros/${signature.split("(")[0]}.sql`] = `{% macro ${signature} %}${body}{% endmacro %}`;
  for (const [name, columns] of byFirstName(project.columnTests))
    files[`models/${name}.yml`] = {
      models: [{ name, columns: columns.map(([name, data_tests]) => ({ name, data_tests })) }],
    };
  return Object.fromEntries(
    Object.entries({ ...files, ...project.files }).map(([path, content]) => [
      path,
      typeof content === "string" ? content : stringify(content, { aliasDuplicateObjects: false }),
    ]),
  );
}
