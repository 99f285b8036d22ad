// The rules of reuse, each over several nights on the model of dbt.
import { expect, test } from "vitest";
import { ORDERS, project, reusingPipeline, SOURCES } from "./support.ts";

test("what can differ on the same inputs is always built", async () => {
  const incremental = (more = "") =>
    `{{ config(materialized='incremental'${more}) }} select * from ${ORDERS}`;
  const { shop, next } = await reusingPipeline({
    config: { reuse: { enabled: true, always_build: "tag:ledger" } },
    project: {
      sources: { ...SOURCES, "raw.remote": {} },
      models: {
        clock: "{{ config(materialized='view') }} select current_date as day",
        on_clock: "select * from {{ ref('clock') }}",
        chance: "select random() as n",
        jinja: "select '{{ run_started_at }}' as at",
        appending: incremental(),
        merged: incremental(", unique_key='id'"),
        one_by_one: `${incremental()} where id = {% if is_incremental() %} (select max(id) + 1 from {{ this }}) {% else %} 1 {% endif %}`,
        hooked: "{{ config(post_hook='update {{ ref(\"marked\") }} set n = n + 1') }} select 1 as id",
        marked: "select 1 as n",
        ledger: "{{ config(tags=['ledger']) }} select 1 as id",
        unknown: "select * from {{ source('raw', 'remote') }}",
        unnamed: "select * from raw.extra",
      },
    },
  });
  await shop.sql(`insert into raw.orders values (2, 20); create table raw.extra as select 1 as id;
    create view raw.remote as select random() as n`);
  await next();
  const always = {
    ...{ clock: "clock", on_clock: "upstream", chance: "chance", jinja: "jinja-clock", appending: "appends" },
    ...{ hooked: "hook", marked: "written-by-hook", ledger: "always_build", unknown: "input-unknown" },
  };
  expect((await next()).built).toEqual({ ...always, one_by_one: "catching-up", unnamed: "input-unknown" });
  expect((await next()).built).toEqual({ ...always, one_by_one: "catching-up" });
  await shop.sql("update raw.extra set id = 2");
  expect((await next()).built).toEqual({ ...always, unnamed: "input-changed" });

  shop.configure({ reuse: { enabled: true, always_build: "tag:ledgr" } });
  expect((await next()).reason).toContain("reuse.always_build: tag:ledgr matches nothing");
});

test("a merge that may repeat rows is built until a build changes nothing", async () => {
  const merge = (config) => `{{ config(materialized='incremental', ${config}) }} select * from ${ORDERS}`;
  const { shop, next } = await reusingPipeline({
    project: {
      sources: SOURCES,
      models: {
        keyed: merge("unique_key='id'"),
        null_key: merge("unique_key=['id', 'value']"),
        narrowed: merge("unique_key='id', incremental_predicates=['id > 0']"),
        stamped: merge("unique_key='id', merge_update_set_expressions={'value': 'current_timestamp'}"),
      },
    },
  });
  await shop.sql("insert into raw.orders values (2, null)");
  await next();
  const always = { null_key: "catching-up", stamped: "setting" };
  expect((await next()).built).toEqual({ ...always, narrowed: "catching-up" });
  expect((await next()).built).toEqual(always);
});

test("a merge by the project's own macro is built until a build changes nothing", async () => {
  const { shop, next } = await reusingPipeline({
    project: {
      sources: SOURCES,
      macros: { default__get_merge_sql: "{% macro default__get_merge_sql() %}{% endmacro %}" },
      models: { keyed: `{{ config(materialized='incremental', unique_key='id') }} select * from ${ORDERS}` },
    },
  });
  await next();
  expect((await next()).built).toEqual({ keyed: "catching-up" });
  expect((await next()).built).toEqual({});
  await shop.sql("insert into raw.orders values (2, 20)");
  expect((await next()).built).toEqual({ keyed: "input-changed" });
  expect((await next()).built).toEqual({ keyed: "catching-up" });
});

test("the readers of a source that a plugin loads are always built", async () => {
  const sources = { ...SOURCES, "raw.orders": { ...SOURCES["raw.orders"], meta: { plugin: "excel" } } };
  const { next } = await reusingPipeline({ project: { ...project, sources } });
  await next();
  expect((await next()).built).toEqual({ staged: "plugin", total: "upstream" });
});

test("a changed type or time zone builds everything once", async () => {
  const { shop, next } = await reusingPipeline({
    project: { models: { tiered: "select try_cast('b' as tier) is null as is_unknown" } },
  });
  await shop.sql("create type tier as enum ('a')");
  await next();
  await shop.sql("create or replace type tier as enum ('a', 'b')");
  expect((await next()).built).toEqual({ tiered: "definitions" });
  expect(await shop.sql("from analytics.tiered")).toEqual([{ is_unknown: false }]);
  expect((await next()).built).toEqual({});
  shop.configure({ reuse: { enabled: true }, dbt: { env: { TZ: "Asia/Tokyo" } } });
  expect((await next()).built).toEqual({ tiered: "code" });
});

test("SQL in a test's settings and Jinja that writes are always run, and a changed var is named", async () => {
  const { shop, next } = await reusingPipeline({
    project: {
      sources: SOURCES,
      dbtProject: { vars: { rate: 1, other: 1 } },
      models: {
        rated: "select {{ var('rate') }} + {{ var('other') }} as n",
        copying:
          "{% if execute %}{% do run_query('delete from raw.people where id < 0') %}{% endif %} select 1 as n",
        people: "select * from {{ source('raw', 'people') }}",
      },
      tests: {
        few: "{{ config(error_if='> (select count(*) from raw.orders)') }} select * from {{ ref('rated') }} where n < 0",
      },
    },
  });
  await next();
  const always = { copying: "jinja-writes", people: "written-by-hook", few: "setting" };
  expect((await next()).built).toEqual(always);
  shop.edit({ dbtProject: { vars: { rate: 2, other: 1 } } });
  expect((await next()).stored.nodes["model.shop.rated"].reason).toEqual({
    kind: "code",
    values: ["the var rate"],
  });
});

test("hooks run every night, and a start hook before the versions are read", async () => {
  const { shop, next } = await reusingPipeline({ project });
  await shop.sql("create table raw.nights (n int); create table raw.inbox (id int, value int)");
  shop.edit({ dbtProject: { "on-run-end": "insert into raw.nights values (1)" } });
  await next();
  expect((await next()).built).toEqual({ doubtful: "runs-hooks" });
  expect(await shop.rows("raw.nights")).toHaveLength(2);

  // A hook that only keeps a log runs once, as it would with reuse off.
  shop.edit({ dbtProject: { "on-run-start": "insert into raw.nights values (0)" } });
  await shop.sql("insert into raw.people values (2)");
  expect(await next()).toMatchObject({ dbt: ["freshness", "build"], nodes: { reused: 3 } });
  expect((await shop.rows("raw.nights")).filter(({ n }) => n === 0)).toHaveLength(1);

  shop.edit({
    dbtProject: {
      "on-run-start": ["insert into raw.orders from raw.inbox", "delete from raw.inbox"],
      "on-run-end": [],
    },
  });
  expect(await next()).toMatchObject({
    ...{ dbt: ["freshness", "build"], nodes: { reused: 5 } },
    stored: { nodes: { "test.shop.doubtful": { reason: { kind: "unchanged", ran_hooks: true } } } },
  });
  await shop.load("raw.inbox", [{ id: 2, value: 5 }]);
  expect((await next()).built).toEqual({ staged: "input-changed", total: "upstream" });
  expect(await shop.rows("total")).toEqual([{ value: 15 }]);
});

test("an end hook over the built schemas builds everything once when it or its grantee changes", async () => {
  const { shop, next } = await reusingPipeline({
    project: { models: { a: "select 1 as id", b: "select 2 as id" } },
  });
  // DuckDB has no grants, so the branch is never taken.
  const grantTo = (role) => ({
    vars: { role },
    "on-run-end": "{% if false %}grant usage on schema {{ schemas }} to {{ var('role') }}{% endif %}",
  });
  await next();
  for (const role of ["bi", "sales"]) {
    shop.edit({ dbtProject: grantTo(role) });
    expect((await next()).built).toEqual({ a: "code", b: "code" });
    expect((await next()).built).toEqual({ a: "runs-hooks" });
  }
});

test("a hook that grants on a whole schema prevents reuse, unless every table has it", async () => {
  // DuckDB has no grants, so the branch is never taken.
  const hook = "{% if false %}grant select on all tables in schema analytics to bi{% endif %}";
  const granting = `{{ config(post_hook="${hook}") }} select 1 as id`;
  const { shop, next } = await reusingPipeline({ project: { models: { a: granting, b: "select 2 as id" } } });
  await next();
  expect(await next()).toMatchObject({
    built: { a: "wide-grant", b: "wide-grant" },
    reuse: { prevented_by: "a hook of a grants on other tables than its own" },
  });
  shop.edit({ models: { b: granting } });
  expect((await next()).built).toEqual({ a: "was-always", b: "code" });
  expect((await next()).built).toEqual({});
});

test("an end hook that writes never runs before the models", async () => {
  const { shop, next } = await reusingPipeline({
    project: {
      sources: SOURCES,
      dbtProject: {
        "on-run-start": "create or replace table raw.loaded as select 1 as id",
        "on-run-end": "delete from raw.orders",
      },
      models: {
        kept: `{{ config(materialized='incremental', unique_key='id') }} select * from ${ORDERS}`,
        steady: "select 1 as id",
      },
    },
  });
  await next();
  await shop.sql("insert into raw.orders values (2, 20)");
  expect(await next()).toMatchObject({
    reuse: { nodes: 0, prevented_by: expect.stringContaining("could double or lose rows") },
    dbt: ["freshness", "build"],
    stored: {
      nodes: { "model.shop.steady": { reason: { kind: "whole-run", cause: "unrepeatable-hooks" } } },
    },
  });
  expect(await shop.rows("kept")).toHaveLength(2);
});

test("what was built with reuse off is built again, even with the same rows", async () => {
  const { shop, next } = await reusingPipeline({ project: { models: { steady: "select 1 as id" } } });
  await next();
  shop.configure({ reuse: { enabled: false } });
  await next();
  shop.configure({ reuse: { enabled: true } });
  expect((await next()).built).toEqual({ steady: "no-record" });
});

test("a failed test always runs, and a resume keeps what was reused", async () => {
  const tests = { empty: "select * from {{ ref('total') }} where value > 10" };
  const { shop, next, again } = await reusingPipeline({ project: { ...project, tests } });
  await shop.sql("update raw.orders set value = 11");
  await next();
  expect(await next()).toMatchObject({
    status: "failed",
    built: { empty: "no-record" },
    nodes: { reused: 4 },
  });
  await shop.sql("update raw.orders set value = 9");
  expect(await again()).toMatchObject({ status: "succeeded", nodes: { reused: 2 } });
  expect(await shop.rows("total")).toEqual([{ value: 9 }]);
});

test("a test that fails above reused models keeps their dashboard from being ready", async () => {
  const exposures = { sales: ["total"], staff: ["people"] };
  const { shop, next } = await reusingPipeline({ project: { ...project, exposures } });
  await next();
  shop.edit({
    tests: { recent: "select * from {{ ref('staged') }} where current_date > date '2020-01-01'" },
  });
  expect(await next()).toMatchObject({
    nodes: { reused: 5, failed: 1 },
    exposures: [
      { name: "sales", state: "blocked" },
      { name: "staff", state: "ready" },
    ],
  });
});

test("an audit builds everything, counts its clean nights, and reports a wrong reuse", async () => {
  // The source claims never to change.
  const people = { ...SOURCES["raw.people"], meta: { sunup: { version_query: "select 1" } } };
  const { shop, next } = await reusingPipeline({
    project: { ...project, sources: { ...SOURCES, "raw.people": people } },
    config: { reuse: { enabled: true, audit: true } },
  });
  expect((await next()).stored.audit.clean_in_a_row).toBe(0);
  await next();
  const clean = await next();
  expect(clean.nodes.reused).toBe(0);
  expect(clean.stored.audit).toMatchObject({ different: [], unchecked: [], clean_in_a_row: 2 });
  expect(clean.stored.audit.same).toHaveLength(5);

  await shop.load("raw.people", [{ id: 1 }]);
  expect((await next()).stored.audit).toMatchObject({
    clean_in_a_row: 0,
    different: [
      { unique_id: "model.shop.people", detail: "it had 1 row, and now has 2 rows" },
      { unique_id: "test.shop.doubtful", detail: "it warned on 1 row last time, and warned on 2 rows now" },
    ],
  });
});

test("an audit is not clean when a node that it would have reused fails", async () => {
  const people = { ...SOURCES["raw.people"], meta: { sunup: { version_query: "select 1" } } };
  const { shop, next } = await reusingPipeline({
    project: {
      sources: { "raw.people": people },
      models: {
        small: "select id::tinyint as id from {{ source('raw', 'people') }}",
        steady: "select 1 as id",
      },
    },
    config: { reuse: { audit: true } },
  });
  await next();
  await shop.load("raw.people", [{ id: 1000 }]);
  expect((await next()).stored.audit).toMatchObject({
    clean_in_a_row: 0,
    different: [{ unique_id: "model.shop.small", detail: "its build now fails" }],
  });
});

test("a node that is no longer always built is built once more, to learn what it reads", async () => {
  const { shop, next } = await reusingPipeline({
    project: { models: { clock: "select epoch_ms(now()) as n", steady: "select 1 as id" } },
    config: { reuse: { enabled: true, always_build: ["clock", "steady"] } },
  });
  await next();
  shop.configure({ reuse: { enabled: true } });
  expect(Object.keys((await next()).built)).toEqual(["clock", "steady"]);
  expect((await next()).built).toEqual({ clock: "clock" });
});
