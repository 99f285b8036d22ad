import { expect, test } from "vitest";
import { withDates } from "../../../functions/dbt/dates/classify.ts";
import { dateRanges, dayOf, union, without } from "../../../functions/dbt/dates/spans.ts";
import { graphOf } from "../../../functions/dbt/manifest.ts";

const SETTINGS = {
  vars: {
    day: "{{ run_date }}",
    before: "{{ run_date - 1d }}",
    at: "{{ scheduled_at }}",
    fixed: "2026-01-01",
  },
  env: { DAY: "{{ run_date }}" },
};
const MACROS = {
  "macro.p.the_day": { macro_sql: "{% macro the_day() %}date '{{ var('day') }}'{% endmacro %}" },
  "macro.p.outer": {
    macro_sql: "{% macro outer() %}{{ the_day() }}{% endmacro %}",
    depends_on: { macros: ["macro.p.the_day"] },
  },
};

function factsOf(raw_code, config = {}, parent = { raw_code: "select 1", materialized: "table" }) {
  const macros = raw_code.includes("outer()") ? ["macro.p.outer"] : [];
  const model = (name, fields) => ({ unique_id: name, name, resource_type: "model", ...fields });
  const manifest = {
    metadata: {},
    macros: MACROS,
    nodes: {
      p: model("p", { raw_code: parent.raw_code, config: { materialized: parent.materialized } }),
      m: model("m", {
        raw_code,
        original_file_path: "models/m.sql",
        config: { materialized: "incremental", ...config },
        depends_on: { nodes: ["p"], macros },
      }),
    },
  };
  return withDates(graphOf(manifest), manifest, SETTINGS).m.dates;
}

const BY_DAY = `select * from t where d = '{{ var("day") }}'`;

test.each([
  ["appends", BY_DAY, {}, "by-date"],
  ["reads it through two macros", "select * from t where d = {{ outer() }}", {}, "by-date"],
  ["reads it from the environment", "select '{{ env_var('DAY') }}'", {}, "by-date"],
  ["reads sunup's own variable", "select '{{ env_var('SUNUP_RUN_DATE') }}'", {}, "by-date"],
  ["has a date in its key by name", BY_DAY, { unique_key: ["id", "order_date"] }, "by-date"],
  ["has the filtered column in its key", BY_DAY, { unique_key: ["id", "d"] }, "by-date"],
  [
    "overwrites partitions",
    BY_DAY,
    { incremental_strategy: "insert_overwrite", partition_by: { field: "d" } },
    "by-date",
  ],
  [
    "has a key that is made from the date",
    `select md5(concat(id, '{{ var("day") }}')) as sk from t`,
    { unique_key: "sk" },
    "by-date",
  ],
  ["merges on id", BY_DAY, { unique_key: "id" }, "current"],
  ["merges on id across partitions", BY_DAY, { unique_key: "id", partition_by: { field: "d" } }, "current"],
  ["is a table", BY_DAY, { materialized: "table" }, "current"],
  ["reads another var", "select '{{ var('fixed') }}'", {}, "current"],
  ["names the var in a comment", "select 1 -- var('day')", {}, "current"],
  ["says it is dated", BY_DAY, { unique_key: "id", meta: { sunup: { dated: true } } }, "by-date"],
  ["says it is not", BY_DAY, { meta: { sunup: { dated: false } } }, "current"],
])("a model that %s", (_name, code, config, kind) => {
  expect(factsOf(code, config).kind).toBe(kind);
});

test("the run date reaches a model through a view, and not through an incremental", () => {
  expect(factsOf("select * from p", {}, { raw_code: BY_DAY, materialized: "view" }).kind).toBe("by-date");
  expect(factsOf("select * from p", {}, { raw_code: BY_DAY, materialized: "incremental" }).kind).toBe(
    "current",
  );
});

test.each([
  [`select '{{ var("day") }}'::date as run_day`, [{ name: "run_day", days: 0 }]],
  [
    `select cast(ts as date) as d from t where cast(ts as date) = date '{{ var("before") }}'`,
    [{ name: "d", days: -1 }],
  ],
  ["select * from t where t.d = {{ outer() }}", [{ name: "d", days: 0 }]],
  [`{% set x = var("day") %} select * from t where d = '{{ x }}'`, [{ name: "d", days: 0 }]],
  [`select * from t where d = date '{{ var("day") }}' - 1`, []],
  [`select * from t where d >= '{{ var("day") }}'`, []],
])("the date's column in %s", (code, columns) => {
  expect(factsOf(code).columns).toEqual(columns);
});

test("a meta key of the wrong type is refused with its place", () => {
  expect(() => factsOf(BY_DAY, { meta: { sunup: { dated: "yes" } } })).toThrow(
    "models/m.sql: meta.sunup.dated",
  );
});

test("dates are kept as ranges", () => {
  const days = union(["2026-01-03", "2026-01-01", "2026-01-02", "2026-01-04"].map(dayOf));
  expect(days).toHaveLength(1);
  expect(dateRanges(without(days, [dayOf("2026-01-02")]))).toEqual([
    { from: "2026-01-01", to: "2026-01-01" },
    { from: "2026-01-03", to: "2026-01-04" },
  ]);
});
