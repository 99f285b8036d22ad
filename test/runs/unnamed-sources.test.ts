import { expect, test } from "vitest";
import { graphOf } from "../../functions/dbt/manifest.ts";
import { withUnnamedSources } from "../../functions/warehouse/unnamed-sources.ts";
import { modelPipeline } from "../support/model-dbt/pipeline.ts";

const SOURCE = "source.p.raw.late";

function reads(
  raw_code,
  { schema = "raw", adapter_type = "duckdb", config = {}, alias = "m", language = "sql" } = {},
) {
  const source = { unique_id: SOURCE, resource_type: "source", source_name: "raw", name: "late" };
  const model = { unique_id: "m", resource_type: "model", name: "m", raw_code, config, language };
  const macro = (macro_sql) => ({
    package_name: "p",
    macro_sql: `{% macro m(t) %}${macro_sql}{% endmacro %}`,
  });
  const manifest = {
    metadata: { adapter_type },
    sources: { [SOURCE]: { ...source, database: "my-db", schema, identifier: "late" } },
    nodes: { m: { ...model, database: "my-db", schema: "raw", alias } },
    macros: {
      "macro.p.table": macro("raw.late"),
      "macro.p.rows": macro("select * from {{ table() }}"),
      "macro.p.default__in_raw": macro("select * from raw.{{ t }}"),
    },
  };
  const values = { vars: { s: "raw", whole: "raw.late", other: "old" }, env: { S: "raw" } };
  return withUnnamedSources(graphOf(manifest), manifest, values).m.parents.includes(SOURCE);
}

test.each([
  "select * from raw.late",
  'select * from "my-db"."RAW"."Late" l',
  "select * from {{ ref('a') }} a join b on a.x = b.x, raw.late",
  "select 1 where exists (select 1 from (raw.late join b using (id)))",
  "select * from {{ var('s') }}.late",
  "select * from {{ var('whole') }}",
  "select * from {{ target.database }}.{{ env_var('S') }}.late",
  "select * from {{ target.schema }}.late",
  "select * from {{ var('s') ~ '.late' }}",
  "{% for t in ['early', 'late'] %} select * from raw.{{ t }} {% endfor %}",
  "{% set n = run_query('select count(*) from raw.late') %} select 1",
  "{{ rows() }}",
  "select * from {% if target.name == 'prod' %} raw.one {% else %} raw.late {% endif %}",
  "select * from raw.{% if a %}one{% elif b %}{% if c %}x{% else %}y{% endif %}{% else %}late{% endif %}",
  "select * from {{ source('raw', 'one').schema }}.late",
  "{{ in_raw('late') }}",
])("%s reads the source", (sql) => expect(reads(sql)).toBe(true));

test.each([
  "select late, raw.late from {{ ref('a') }} raw order by 1, raw.late",
  "select extract(day from raw.late), x is distinct from raw.late from a raw",
  "select 'from raw.late' -- from raw.late\n /* from raw.late */ {# from raw.late #}",
  "select * from late",
  "select * from other.raw.late, old.late, raw.later",
  "select * from {{ var('other') }}.late",
  "select * from {{ source('raw', 'early') }} join {{ ref('late') }}",
  "{{ config(schema='raw', tags=['late']) }} select * from {{ var('other') }}",
  "{{ in_raw('early') }}",
])("%s does not", (sql) => expect(reads(sql)).toBe(false));

test("a hook, BigQuery's quoting and the default schema count, but not a CTE or a table that dbt builds", () => {
  expect(
    reads("select 1", { config: { "post-hook": [{ sql: "insert into {{ this }} {{ rows() }}" }] } }),
  ).toBe(true);
  for (const name of ["`my-db.raw.late`", "my-db.raw.late", "`{{ target.project }}`.raw.late"])
    expect(reads(`select * from ${name}`, { adapter_type: "bigquery" })).toBe(true);
  expect(reads("select * from late", { schema: "main" })).toBe(true);
  expect(reads("with late as (select 1) select * from late", { schema: "main" })).toBe(false);
  expect(reads("select * from raw.late", { alias: "late" })).toBe(false);
});

test.each([
  ['session.sql("select count(*) n from raw.late")', true],
  ['# don\'t\nsession.sql("""\nselect * from raw.late\n""")', true],
  ["session.table('raw.late')", true],
  ["s = 'raw'\nsession.sql(f'select * from {s}.late')", true],
  ["dbt.source('raw', 'early')['late'] # 'raw.late'", false],
])("the Python %s reads the source: %s", (code, does) =>
  expect(reads(code, { language: "python" })).toBe(does),
);

test("a model that reads a late table through a second source waits for it", async () => {
  const shop = await modelPipeline({
    project: {
      sources: { "raw.late": { columns: "id int" } },
      files: {
        "models/twin.yml": "sources: [{name: twin, schema: raw, tables: [{name: t, identifier: late}]}]",
      },
      models: { early: "select 1 as id", twin: "select * from {{ source('twin', 't') }}" },
    },
    config: {
      late_sources: [
        { name: "late", holds: "source:raw.late", ready_when: "select count(*) > 0 from raw.late" },
      ],
    },
  });
  shop.at("09:10", () => shop.load("raw.late", [{ id: 7 }]));
  expect((await shop.night("2026-01-31")).status).toBe("succeeded");
  expect(await shop.rows("twin")).toEqual([{ id: 7 }]);
});

test("a model that names a late table through a var waits for it", async () => {
  const shop = await modelPipeline({
    project: {
      sources: { "raw.late": { columns: "id int" } },
      vars: { landing: "raw" },
      models: { early: "select 1 as id", direct: "select * from {{ var('landing') }}.late" },
    },
    config: {
      late_sources: [
        { name: "late", holds: "source:raw.late", ready_when: "select count(*) > 0 from raw.late" },
      ],
    },
  });
  shop.at("09:10", () => shop.load("raw.late", [{ id: 7 }]));
  expect(await shop.night("2026-01-31")).toMatchObject({
    status: "succeeded",
    path: "partial_plus_projection",
  });
  expect(await shop.rows("direct")).toEqual([{ id: 7 }]);
});

test("a stale source's caveat reaches a model that names its table", async () => {
  const rule = { loaded_at_field: "ts", freshness: { error_after: { count: 1, period: "day" } } };
  const shop = await modelPipeline({
    project: {
      sources: { "raw.old": { columns: "ts timestamp", rows: [{ ts: "2025-01-01" }], ...rule } },
      models: { direct: "select * from raw.old" },
    },
  });
  expect(await shop.night("2026-01-31")).toMatchObject({
    status: "degraded",
    caveats: [{ kind: "stale-source" }],
  });
});
