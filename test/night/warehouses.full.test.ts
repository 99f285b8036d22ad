// Whole nights on other adapters than DuckDB's: PostgreSQL natively, and SQLite through `dbt show`.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { PINNED_DBT_CORE } from "../../infra/image.ts";
import { DbtProject, RUN_DATE } from "../support/dbt-project.ts";
import {
  HAS_POSTGRES,
  installDbtPostgres,
  NO_POSTGRES,
  PASSWORD,
  startPostgres,
} from "../support/postgres.ts";
import { installVirtualenv } from "../support/tools.ts";
import {
  arrival,
  LATE_SOURCE_FILES,
  LATE_TABLE,
  lateSource,
  SENTINEL_TABLE,
  waiting,
} from "./late-source.ts";
import { expectRun } from "./outcome.ts";

function projectOn(target: object, executable: string, files: object, config: object, hook?: string) {
  const project = new DbtProject({
    files: { ...files, "profiles.yml": { shop: { target: "local", outputs: { local: target } } } },
    dbtProject: { models: { "+materialized": "table", "+post-hook": hook ?? [] }, seeds: {}, snapshots: {} },
    config,
  });
  project.env.SUNUP_DBT = executable;
  onTestFinished(() => project.remove());
  return project;
}

const findings = ({ json }) =>
  Object.fromEntries(json.checks.map(({ name, status, detail }) => [name, `${status}: ${detail}`]));

test.skipIf(!HAS_POSTGRES)(
  `a late night, a resume and a manual run on PostgreSQL (${NO_POSTGRES})`,
  async () => {
    const postgres = await startPostgres();
    onTestFinished(postgres.stop);
    await postgres.run("create table builds (name text)", "create table divisor as select 0 as n");
    const project = projectOn(
      { ...postgres.target, password: "{{ env_var('DB_PASSWORD') }}", threads: 2 },
      await installDbtPostgres(),
      {
        ...LATE_SOURCE_FILES,
        "models/early.sql": "select 1 as id",
        "models/late.sql":
          "select profile_id / n as id from {{ source('late', 'projections') }}, divisor -- {{ ref('early') }}",
      },
      { late_sources: [lateSource()] },
      "insert into builds values ('{{ this.identifier }}')",
    );
    project.env.DB_PASSWORD = PASSWORD;
    const builds = async () =>
      (await postgres.query("select name from builds order by 1")).map(({ name }) => name);
    expect(findings(await project.sunup("doctor"))).toMatchObject({
      sources: 'warning: late.projections ("shop"."late"."projections") does not exist',
      "readiness checks": expect.stringMatching(/^ok: projection: a table does not exist yet/),
    });

    const night = project.startNight();
    await waiting(project, night);
    expect(await builds()).toEqual(["early"]);
    await postgres.run(LATE_TABLE + SENTINEL_TABLE + arrival());
    expectRun(await night.finished, {
      status: "failed",
      waits: [{ state: "arrived", detail: "3 of 3 landed" }],
    });

    await postgres.run("update divisor set n = 1");
    expectRun(await project.night(), { status: "succeeded" });
    expect(await builds()).toEqual(["early", "late"]);

    await postgres.run("insert into late.projections (profile_id) values (4)");
    const manual = await project.sunup("dbt", "--", "run", "--select", "late");
    expect(manual.json.row_counts, manual.output).toMatchObject([
      { table: "shop.analytics.late", before: 3, after: 4 },
    ]);

    project.env.DB_PASSWORD = "wrong";
    expectRun(await project.sunup("run", "--date", "2025-06-11"), {
      status: "failed",
      waits: [{ state: "given-up", detail: expect.stringContaining("password authentication failed") }],
    });
  },
);

test("a late night and a manual run on an adapter that only dbt can query", async () => {
  const venv = await installVirtualenv("dbt-sqlite", [PINNED_DBT_CORE, "dbt-sqlite==1.10.0"]);
  const target = {
    type: "sqlite",
    threads: 1,
    database: "database",
    schema: "main",
    schemas_and_paths: { main: "shop.db" },
    schema_directory: ".",
  };
  const project = projectOn(
    target,
    join(venv, "bin/dbt"),
    {
      "models/sources.yml": { sources: [{ name: "main", tables: [{ name: "orders" }] }] },
      "models/early.sql": "select 1 as id",
      "models/late.sql": "select * from {{ source('main', 'orders') }}",
    },
    {
      late_sources: [
        {
          name: "orders",
          holds: "source:main.orders",
          sentinel: { table: "runs", date_column: "day" },
          poll: { every: "5s", give_up_after: "10m" },
        },
      ],
      cleanup: { orphans: { schemas: "main" } },
    },
  );
  const script = "import sqlite3, sys; sqlite3.connect('shop.db', 60).executescript(sys.argv[1])";
  const run = (sql) => execFileSync("python3", ["-c", script, sql], { cwd: project.dir });
  run(
    "create table orders as select 1 as id; create table runs as select '2025-06-09' as day union select '2025-06-10 01:00:00+02:00'",
  );
  const skipped = "sunup reaches this sqlite target only through dbt, and can't list or change its tables";
  const plan = await project.sunup("plan");
  expect(plan.json.unserved, plan.output).toEqual([`orphaned-tables is skipped: ${skipped}.`]);

  const night = project.startNight();
  expect((await waiting(project, night)).waits).toMatchObject([
    { detail: `runs has no row for ${RUN_DATE} yet` },
  ]);
  run(`insert into runs values ('${RUN_DATE} 08:00:00')`);
  expectRun(await night.finished, {
    status: "succeeded",
    nodes: { succeeded: 2 },
    steps: expect.arrayContaining([
      expect.objectContaining({ name: "orphaned-tables", status: "skipped", detail: skipped }),
    ]),
  });

  run("insert into orders values (2)");
  const manual = await project.sunup("dbt", "--", "run", "--select", "late");
  expect(manual.json.row_counts, manual.output).toMatchObject([{ before: 1, after: 2 }]);
});
