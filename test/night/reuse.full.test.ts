// Reuse on real dbt, where the manifest, the compiled SQL and the hooks are dbt's own.
import { expect, onTestFinished, test } from "vitest";
import { DbtProject } from "../support/dbt-project.ts";
import {
  HAS_POSTGRES,
  installDbtPostgres,
  NO_POSTGRES,
  PASSWORD,
  startPostgres,
} from "../support/postgres.ts";

const RAW = "create schema raw; create table raw.orders as select 1 as id, 10 as value;";
const FILES = {
  "models/sources.yml": { sources: [{ name: "raw", tables: [{ name: "orders" }] }] },
  "models/staged.sql": "{{ config(materialized='view') }} select * from {{ source('raw', 'orders') }}",
  "models/total.sql": "select sum(value) as value, round(avg(value)) as mean from {{ ref('staged') }}",
  "seeds/rates.csv": "id\n1\n",
  "models/rated.sql":
    "{{ config(materialized='incremental', unique_key='id') }} select * from {{ ref('rates') }}",
};

function reusingProject(files: object, dbtProject: object, docs: boolean) {
  const project = new DbtProject({
    files: { ...FILES, ...files },
    dbtProject: { models: { "+materialized": "table" }, seeds: {}, snapshots: {}, ...dbtProject },
    config: { reuse: { enabled: true }, docs: { enabled: docs } },
  });
  onTestFinished(() => project.remove());
  /** The dbt commands that it started, and the reason for each node that it built. */
  async function night(date: string) {
    const before = project.dbtCalls().length;
    const { json } = await project.sunup("run", "--date", date);
    expect(json).toMatchObject({ status: "succeeded" });
    const { nodes } = JSON.parse(project.read(`.sunup/runs/nightly/${date}T0900Z/reuse.json`));
    const built = Object.entries<Record<string, { kind: string }>>(nodes)
      .filter(([, { reason }]) => reason.kind !== "unchanged")
      .map(([id, { reason }]) => [id.split(".")[id.startsWith("unit_test") ? 3 : 2], reason.kind]);
    const dbt = project
      .dbtCalls()
      .slice(before)
      .map(({ args }) => args[0]);
    return { dbt, built: Object.fromEntries(built) };
  }
  return { project, night };
}

test("three nights on DuckDB, with a start hook, a unit test, stored failures and SQL that a query shapes", async () => {
  const tests = [
    { not_null: { config: { store_failures: true } } },
    "unique",
    { accepted_values: { values: [1] } },
  ];
  const given = [{ input: "ref('staged')", rows: [{ id: 1, value: 2 }] }];
  const { project, night } = reusingProject(
    {
      "models/shaped.sql":
        "select {{ run_query('select n from raw.knob').rows[0][0] if execute else 0 }} as n",
      "models/tests.yml": {
        models: [{ name: "rated", columns: [{ name: "id", data_tests: tests }] }],
        unit_tests: [{ name: "adds", model: "total", given, expect: { rows: [{ value: 2 }] } }],
      },
    },
    { "on-run-start": "insert into raw.starts values (1)" },
    true,
  );
  await project.query(`${RAW} create table raw.knob as select 1 as n; create table raw.starts (n int)`);
  await night("2025-06-10");
  expect(await night("2025-06-11")).toEqual({ dbt: ["source", "build", "compile"], built: {} });
  expect(await project.query("from raw.starts")).toHaveLength(2);

  await project.query(`update raw.orders set value = 11; update raw.knob set n = 2;
    drop table analytics_dbt_test__audit.not_null_rated_id`);
  const { reuse: planned } = (await project.sunup("plan", "--date", "2025-06-12")).json;
  expect(await project.query("from raw.starts")).toHaveLength(2);
  expect(await night("2025-06-12")).toEqual({
    dbt: ["source", "build", "compile", "build", "docs"],
    built: {
      staged: "input-changed",
      total: "upstream",
      adds: "upstream",
      shaped: "compiled",
      not_null_rated_id: "output-missing",
    },
  });
  expect(await project.query("select value::int as value, n from analytics.total, analytics.shaped")).toEqual(
    [{ value: 11, n: 2 }],
  );
  expect([planned.built.length, planned.reused.length]).toEqual([5, 4]);
  expect(planned.built).toContainEqual({
    unique_id: "model.shop.staged",
    reason: "raw.orders changed since its last build",
  });
  expect((await project.sunup("why", "staged")).json).toMatchObject({
    reason: "Built because raw.orders changed since its last build.",
    nights: [{ outcome: "built" }, { outcome: "reused" }, { outcome: "built" }],
  });
  const { nodes } = JSON.parse(project.read(".sunup/artifacts/nightly/2025-06-12T0900Z/manifest.json"));
  expect(nodes["model.shop.rated"].compiled_code).toContain("rates");
});

test("what reads a seed or a test's stored failures without ref keeps its place in the build", async () => {
  const afterChain = (table) => `select count(*)::int as n from ${table}, {{ ref('second') }}`;
  const { project, night } = reusingProject(
    {
      "models/seeded.yml": {
        sources: [{ name: "seeded", schema: "analytics", tables: [{ name: "rates" }] }],
      },
      "models/first.sql": "select 1 as id",
      "models/middle.sql": "select * from {{ ref('first') }}",
      "models/second.sql": "select * from {{ ref('middle') }}",
      "models/by_source.sql": afterChain("{{ source('seeded', 'rates') }}"),
      "models/by_name.sql": afterChain("analytics_dbt_test__audit.high"),
      "models/by_jinja.sql":
        "select {{ run_query('select count(*) from ' ~ target.schema ~ '.rates')[0][0] if execute else 0 }} as n from {{ ref('second') }}",
      "tests/high.sql":
        "{{ config(severity='warn', store_failures=true) }} select * from {{ ref('rates') }} where id > 1",
    },
    {},
    false,
  );
  await project.query(RAW);
  await night("2025-06-10");
  await night("2025-06-11");
  project.write({ "seeds/rates.csv": "id\n1\n2\n" });
  expect((await night("2025-06-12")).built).toMatchObject({ first: "order", by_source: "upstream" });
  const counts = `select a.n as rates, b.n as high, c.n as queried
    from analytics.by_source a, analytics.by_name b, analytics.by_jinja c`;
  expect(await project.query(counts)).toEqual([{ rates: 2, high: 1, queried: 2 }]);
  await night("2025-06-13");
  expect((await night("2025-06-14")).built).toEqual({});
  await project.sunup("dbt", "--", "run", "--select", "total");
  expect((await night("2025-06-15")).built).toEqual({ total: "no-record" });
});

test.skipIf(!HAS_POSTGRES)(
  `nights on PostgreSQL, one with a reload during the build (${NO_POSTGRES})`,
  async () => {
    const postgres = await startPostgres();
    onTestFinished(postgres.stop);
    await postgres.run(RAW);
    const local = { ...postgres.target, password: PASSWORD, threads: 2 };
    const { project, night } = reusingProject(
      { "profiles.yml": { shop: { target: "local", outputs: { local } } } },
      {},
      false,
    );
    project.env.SUNUP_DBT = await installDbtPostgres();
    await night("2025-06-10");
    expect((await night("2025-06-11")).built).toEqual({});
    await postgres.run("update raw.orders set value = 11");
    expect((await night("2025-06-12")).built).toEqual({ staged: "input-changed", total: "upstream" });
    expect(await postgres.query(`select value::int from ${local.schema}.total`)).toEqual([{ value: 11 }]);

    // `total` is built while the source is empty, and the same row is back before dbt ends.
    await postgres.run(`update raw.orders set value = 12;
    create function raw.clear() returns int language sql as 'delete from raw.orders returning 1';
    create function raw.refill() returns int language sql as 'insert into raw.orders values (1, 12) returning 1'`);
    const staged = FILES["models/staged.sql"];
    project.write({
      "models/clearing.sql": "select raw.clear()",
      "models/staged.sql": `${staged} -- {{ ref('clearing') }}`,
      "models/refilling.sql": "select raw.refill() from {{ ref('total') }}",
    });
    await night("2025-06-13");
    expect(await postgres.query(`select value from ${local.schema}.total`)).toEqual([{ value: null }]);
    const { nodes } = JSON.parse(
      project.read(project.paths().find((path) => path.startsWith(".sunup/reuse/"))),
    );
    expect(nodes["shop.analytics.total"].inputs).toEqual({});
  },
);

test.skipIf(!HAS_POSTGRES)(
  `on PostgreSQL, reuse leaves out no grant that a hook gives (${NO_POSTGRES})`,
  async () => {
    const postgres = await startPostgres();
    onTestFinished(postgres.stop);
    await postgres.run(RAW);
    await postgres.asAdmin("create role bi; create role finance");
    const local = { ...postgres.target, password: PASSWORD, threads: 1 };
    const settings = (role) => ({
      name: "shop",
      profile: "shop",
      models: { "+materialized": "table" },
      "on-run-end": `{% for s in schemas %}grant usage on schema {{ s }} to ${role};{% endfor %}`,
    });
    const { project, night } = reusingProject(
      {
        "profiles.yml": { shop: { target: "local", outputs: { local } } },
        "models/mart.sql": "{{ config(schema='marts') }} select 1 as id",
      },
      settings("bi"),
      false,
    );
    project.env.SUNUP_DBT = await installDbtPostgres();
    const holds = async (check) => (await postgres.query(`select ${check} as holds`))[0].holds;
    await night("2025-06-10");
    project.write({ "dbt_project.yml": settings("finance") });
    await night("2025-06-11");
    expect(await holds(`has_schema_privilege('finance', '${local.schema}_marts', 'usage')`)).toBe(true);

    // It is the deepest model, so a full build ends with it.
    const grant = `grant select on all tables in schema ${local.schema} to bi`;
    project.write({
      "models/last.sql": `{{ config(post_hook="${grant}") }} select * from {{ ref('rated') }}`,
    });
    await night("2025-06-12");
    await postgres.run("update raw.orders set value = 11");
    await night("2025-06-13");
    expect(await holds(`has_table_privilege('bi', '${local.schema}.total', 'select')`)).toBe(true);
  },
);
