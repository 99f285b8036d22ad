import { expect, test } from "vitest";
import { modelFile } from "../../../functions/features/drift/model-file.ts";
import { knownTables } from "../../../functions/features/drift/sources.ts";
import { BIGQUERY } from "../../../functions/warehouse/dialects.ts";

const node = (unique_id: string, more = {}) => {
  const [resource_type = "", package_name, name = ""] = unique_id.split(".");
  return { unique_id, resource_type, package_name, name, database: "my-shop", schema: "marts", ...more };
};
const tables = knownTables({
  metadata: { project_name: "shop" },
  nodes: Object.fromEntries(
    [
      node("model.shop.customers", { alias: "dim_customers" }),
      node("model.shop.mrr.v2", { alias: "mrr_v2", version: 2 }),
      node("seed.utils.countries"),
      node("model.shop.inlined", { config: { materialized: "ephemeral" } }),
      node("model.shop.audience"),
      node("model.shop.child"),
    ].map((entry) => [entry.unique_id, entry]),
  ),
  sources: { a: node("source.shop.users", { source_name: "app", schema: "raw", identifier: "Users" }) },
});
const source = { id: "model.shop.audience", parents: [], descendants: ["model.shop.child"] };
const rewrite = (liveSql: string, file = "select 1") =>
  modelFile({ path: "a.sql", file, liveSql, source, tables, dialect: BIGQUERY });

test.each([
  ["`my-shop`.`marts`.`dim_customers`", "{{ ref('customers') }}"],
  ["`my-shop.marts.mrr_v2` m", "{{ ref('mrr', v=2) }} m"],
  ["my-shop.marts.countries;", "{{ ref('utils', 'countries') }}"],
  ["raw.Users", "{{ source('app', 'users').include(database=false) }}"],
  ["my-shop.marts.audience", "{{ this }}"],
])("turns %s into %s", (table, call) => {
  expect(rewrite(`select * from ${table}`)).toMatchObject({
    text: `select * from ${call}\n`,
    unknownTables: [],
  });
});

test.each([
  "other.marts.dim_customers",
  "my-shop.marts.dim_customers_old",
  "my-shop.marts.inlined",
  "my-shop.marts.child",
])("leaves %s as written, and says so", (table) =>
  expect(rewrite(`from ${table}`)).toMatchObject({ text: `from ${table}\n`, unknownTables: [table] }),
);

test("leaves a table's name alone in a string, a comment and a column", () => {
  const sql = "select 'my-shop.marts.countries', marts.countries -- from my-shop.marts.countries\n";
  expect(rewrite(sql).text).toBe(sql);
});

test("keeps Jinja in the live SQL as text", () => {
  expect(rewrite("select '{{ env_var(\"X\") }} {% raw %} {#' {{x").text).toBe(
    "select '{{ '{' }}{ env_var(\"X\") }} {{ '{' }}% raw %} {{ '{' }}#' {{ '{' }}{x\n",
  );
});

const CONFIG = `{{\n  config(meta={'hightouch': {'slug': 'a'}}, post_hook="grant on {{ this }} %}")\n}}`;

test.each([
  [`${CONFIG}\nselect * from {{ ref('x') }}`, CONFIG, false],
  [`select {{ cents('x') }}\n${CONFIG}`, CONFIG, true],
  [`{# Who we mail. #}\n${CONFIG}\nselect 1 {# config(no) #}`, `{# Who we mail. #}\n${CONFIG}`, false],
  [
    "{% set a = 1 %}{% set b %}{{ a }}d{% endset %}{% set c = 2 %}{{ config(x=b) }} select {{ c }}",
    "{% set a = 1 %}\n{% set b %}{{ a }}d{% endset %}\n{{ config(x=b) }}",
    true,
  ],
  ["{% if x %} {{ config(a=1) }} {% endif %} select 1", "{% if x %} {{ config(a=1) }} {% endif %}", false],
  [
    "{% call set_sql_header(config) %}set x = 1;{% endcall %}select 1",
    "{% call set_sql_header(config) %}set x = 1;{% endcall %}",
    false,
  ],
])("keeps the config of %j", (file, config, dropsLogic) => {
  expect(rewrite("select 2", file)).toMatchObject({ text: `${config}\n\nselect 2\n`, dropsLogic });
});

test("refuses a config that can't be parted from the SQL", () => {
  expect(() => rewrite("select 2", "{% if x %}{{ config(a=1) }} select 1{% endif %}")).toThrow(
    /a.sql has its config in/,
  );
});

test("keeps the file's line endings", () => {
  expect(rewrite("select\n2", "{{ config() }}\r\nselect 1\r\n").text).toBe(
    "{{ config() }}\r\n\r\nselect\r\n2\r\n",
  );
});
