import { expect, test } from "vitest";
import { type DbtProject, dbtProject, RUN_DATE } from "../support/dbt-project.ts";
import { LATE_TABLE, landedRows, lateSource, SENTINEL_TABLE, sentinelRow, waiting } from "./late-source.ts";
import { expectRun, once } from "./outcome.ts";

const freshness = { loaded_at_field: "loaded_at", freshness: { error_after: { count: 1, period: "day" } } };
const spanning = { relationships: { arguments: { to: "ref('stg_orders')", field: "id" } } };

/** Every kind of node, on both sides of a late source. */
const FILES = {
  "seeds/regions.csv": "region_id,region\n0,north\n1,south\n",
  "models/stg_orders.sql":
    "{{ config(materialized='view') }} select id, id % 2 as region_id from {{ source('raw', 'orders') }}",
  "models/located.sql":
    "{{ config(materialized='ephemeral') }} select * from {{ ref('stg_orders') }} join {{ ref('regions') }} using (region_id)",
  "models/orders_v1.sql": "select id from {{ ref('located') }}",
  "models/orders_v2.sql": "select id, region from {{ ref('located') }}",
  "models/order_log.sql": "{{ config(materialized='incremental') }} select id from {{ ref('orders', v=1) }}",
  "models/dates.sql": `select '{{ var("day") }}' as day, '{{ var("since") }}' as since, '{{ env_var("SUNUP_RUN_DATE") }}' as from_env`,
  "models/feeds.sql": "select 1 as id -- {{ source('raw', 'old_feed') }}, {{ source('raw', 'lost_feed') }}\n",
  "models/empty.sql": "",
  "models/disabled.sql": "{{ config(enabled=false) }} select 1 as id",
  "models/stg_projections.sql": `select distinct profile_id as id from {{ source('late', 'projections') }} where run_date = '{{ var("day") }}'`,
  "models/forecast.sql":
    "select region, count(*) as profiles from {{ ref('stg_projections') }} join {{ ref('located') }} using (id) group by all",
  "models/order_count.sql": "select count(*) as orders from {{ ref('order_log') }}",
  "models/profile_count.sql": "select count(*) as profiles from {{ ref('stg_projections') }}",
  "snapshots/region_history.sql": `{% snapshot region_history %}
    {{ config(unique_key='region_id', strategy='check', check_cols='all') }} select * from {{ ref('regions') }}
    {% endsnapshot %}`,
  "tests/all_orders_projected.sql":
    "select id from {{ ref('orders') }} except select id from {{ ref('stg_projections') }}",
  "models/schema.yml": {
    sources: [
      {
        name: "raw",
        config: freshness,
        tables: [{ name: "orders" }, { name: "old_feed" }, { name: "lost_feed" }],
      },
      {
        name: "late",
        config: freshness,
        tables: [{ name: "projections", columns: [{ name: "profile_id", data_tests: ["not_null"] }] }],
      },
    ],
    models: [
      {
        name: "orders",
        latest_version: 2,
        versions: [{ v: 1 }, { v: 2 }],
        columns: [{ name: "id", data_tests: ["unique"] }],
      },
      { name: "stg_projections", columns: [{ name: "id", data_tests: [spanning] }] },
    ],
    unit_tests: [
      ["order_count", "order_log", "orders"],
      ["profile_count", "stg_projections", "profiles"],
    ].map(([model, input, column]) => ({
      name: `counts_${column}`,
      model,
      given: [{ input: `ref('${input}')`, rows: [{ id: 7 }] }],
      expect: { rows: [{ [column]: 1 }] },
    })),
    exposures: [
      { name: "report", type: "dashboard", owner: { name: "Planning" }, depends_on: ["ref('forecast')"] },
    ],
  },
};
const EARLY = [
  "regions",
  "region_history",
  "stg_orders",
  "orders_v1",
  "orders_v2",
  "order_log",
  "order_count",
  "dates",
  "feeds",
];
const LATE = ["stg_projections", "forecast", "profile_count"];
const VARS = { day: RUN_DATE, since: "2025-06-03" };
const ON_STALE_FEEDS = {
  status: "degraded",
  caveats: ["raw.lost_feed", "raw.old_feed"].map((name) => ({ kind: "stale-source", name })),
};
const ARRIVED = SENTINEL_TABLE + sentinelRow(1040) + landedRows(1, 1040);

function shop(sql = "") {
  return dbtProject({
    files: FILES,
    config: {
      dbt: { vars: { day: "{{ run_date }}", since: "{{ run_date - 7d }}" } },
      late_sources: [lateSource()],
    },
    sql: `create schema raw;
      create table raw.orders as select id, now() as loaded_at from generate_series(1, 1040) as ids (id);
      create table raw.old_feed as select now() - interval 9 day as loaded_at;
      ${LATE_TABLE}${sql}`,
  });
}

async function tables(project: DbtProject) {
  const found = {};
  for (const { name } of await project.query(
    "select table_name as name from information_schema.tables where table_schema = 'analytics'",
  )) {
    // A snapshot's own columns hold the time of the build.
    found[name] = await project.query(
      `select columns(lambda c: c not like 'dbt_%') from analytics.${name} order by all`,
    );
  }
  return found;
}

let plainBuild: ReturnType<typeof buildPlainly> | undefined;
async function buildPlainly() {
  const project = await shop(ARRIVED);
  project.env.SUNUP_RUN_DATE = RUN_DATE;
  const { code, output } = await project.dbt("build", "--vars", JSON.stringify(VARS));
  expect(code, output).toBe(0);
  return {
    tables: await tables(project),
    results: JSON.parse(project.read("target/run_results.json")).results.filter(
      ({ status }) => status !== "no-op",
    ),
  };
}

function artifact(project: DbtProject, name: string): string {
  return project.read(`.sunup/artifacts/nightly/${RUN_DATE}T0900Z/${name}`);
}

async function expectSameAsPlainBuild(project: DbtProject) {
  plainBuild ??= buildPlainly();
  const plain = await plainBuild;
  expect(await project.builds()).toEqual(once(...EARLY, ...LATE));
  expect(await tables(project)).toEqual(plain.tables);
  expect(plain.tables.dates).toEqual([{ ...VARS, from_env: RUN_DATE }]);

  const outcomes = (results) => results.map((row) => `${row.unique_id} ${row.status}`).sort();
  expect(outcomes(JSON.parse(artifact(project, "run_results.json")).results)).toEqual(
    outcomes(plain.results),
  );
  const site = artifact(project, "docs/index.html");
  expect(site.includes(`select '${RUN_DATE}' as day`), "compiled SQL of the early half").toBe(true);
  expect(site.includes(`where run_date = '${RUN_DATE}'`), "compiled SQL of the late half").toBe(true);
}

test("with nothing late, one build makes what plain dbt makes, and only .sunup/ is written", async () => {
  const project = await shop(ARRIVED);
  const before = project.paths();

  const night = await project.night();

  expectRun(night, {
    ...ON_STALE_FEEDS,
    path: "full_build",
    run_date: RUN_DATE,
    nodes: { failed: 0, unbuilt: 0 },
    failures: [],
  });
  await expectSameAsPlainBuild(project);
  expect(project.dbtCalls().filter(({ args }) => args.includes("build"))).toHaveLength(1);
  expect(project.paths().filter((path) => !path.startsWith(".sunup/"))).toEqual(before);
  expect(night.stdout, "the stale source").toContain("old_feed");
  expect(night.stdout, "the source that could not be checked").toContain("lost_feed");
});

test("a late source holds its descendants until every promised key has landed", async () => {
  const project = await shop();
  const night = project.startNight();

  await waiting(project, night);
  expect(night.output).toMatch(/projection: .*runs.* does not exist/);
  expect(await project.builds()).toEqual(once(...EARLY));

  // Neither another day's rows nor repeated keys count.
  await project.query(
    SENTINEL_TABLE + sentinelRow(1040) + landedRows(1, 1040, "2025-06-09") + landedRows(1, 812).repeat(2),
  );
  await night.printed("812 of 1,040 landed");
  expect(await project.builds()).toEqual(once(...EARLY));
  await project.query(landedRows(813, 1040));

  const finished = await night.finished;
  expectRun(finished, {
    ...ON_STALE_FEEDS,
    path: "partial_plus_projection",
    nodes: { failed: 0, unbuilt: 0 },
  });
  await expectSameAsPlainBuild(project);

  const { json: events } = await project.sunup("events", "--date", RUN_DATE);
  expect(new Set(events.map((event) => event.event_id)).size).toBe(events.length);
  expect(events.filter((event) => JSON.stringify(event).includes("812 of 1,040 landed"))).toHaveLength(1);
  const logs = await project.sunup("logs", "--date", RUN_DATE);
  expect(logs.stdout).toMatch(/OK created .*analytics\.orders_v2[\s\S]*OK created .*analytics\.forecast/);
});
