// Where sunup has to agree with dbt's own behaviour, on real dbt.
import { join } from "node:path";
import { expect, test } from "vitest";
import { dbtProject } from "../support/dbt-project.ts";
import { modelPipeline } from "../support/model-dbt/pipeline.ts";
import { installVirtualenv } from "../support/tools.ts";

const documented = (...columns) => ({
  "models/eu.yml": { models: [{ name: "eu.sales", columns: columns.map((name) => ({ name })) }] },
});

test("the edits that break dbt's partial parsing don't break a night, and an unchanged project is not parsed again", async () => {
  const shop = await modelPipeline({
    engine: "real",
    project: {
      models: { "eu.sales": "select 1 as id, 2 as n" },
      columnTests: { "b.id": ["not_null"] },
      files: documented("id"),
    },
  });
  const said: string[] = [];
  const dbtIn = shop.platform.dbt;
  shop.platform.dbt = (workspace) => ({
    ...dbtIn(workspace),
    run: (command, io) =>
      dbtIn(workspace).run(command, {
        ...io,
        onLine: (line) => {
          said.push(line);
          return io.onLine(line);
        },
      }),
  });
  await shop.night("2026-01-31");
  shop.edit({ models: { b: "select 1 as id" }, files: documented("id", "n") });
  expect(await shop.night("2026-02-01")).toMatchObject({ status: "succeeded", nodes: { succeeded: 3 } });
  expect(said.filter((line) => line.includes("Starting full parse"))).toHaveLength(2);
  expect(said.join().match(/Partial parsing enabled: [^"]*/g)).toSatisfy((all) =>
    all.every((line) => !/[1-9]/.test(line)),
  );
  expect(said.join()).toContain("Nothing changed, skipping partial parsing");
});

test("a late source with dots and spaces in its names is checked, under source_status:fresher+", async () => {
  const config = { loaded_at_field: "ts", freshness: { error_after: { count: 5, period: "day" } } };
  const tables = [
    { name: "projections.csv", identifier: "late", config },
    { name: "old, rates", identifier: "rates", config },
  ];
  const shop = await modelPipeline({
    engine: "real",
    project: {
      models: {
        forecast: "select * from {{ source('erp.eu', 'projections.csv') }}",
        rates: "select * from {{ source('erp.eu', 'old, rates') }}",
      },
      files: { "models/erp.yml": { sources: [{ name: "erp.eu", schema: "main", tables }] } },
    },
    config: {
      dbt: { select: "source_status:fresher+" },
      late_sources: [
        { name: "p", holds: "source:erp.eu.projections.csv", ready_when: "select count(*) > 0 from late" },
      ],
    },
  });
  await shop.sql(
    "create table late (ts timestamp); create table rates as select timestamp '2026-01-31' as ts",
  );
  shop.at("09:05", () => shop.load("late", [{ ts: "2026-01-31" }]));
  expect(await shop.night("2026-01-31")).toMatchObject({ status: "succeeded", caveats: [] });
  expect(shop.built).toEqual(["rates", "forecast"]);
  await shop.night("2026-02-01");
  expect(await shop.night("2026-02-02")).toMatchObject({ status: "succeeded", nodes: { planned: 0 } });
});

test("on dbt 1.12, the late child of a failed model with on_error: continue is built", async () => {
  const pins = [
    "--only-binary=dbt-core-experimental-parser",
    "dbt-core==1.12.0",
    "dbt-duckdb==1.12.0",
    "duckdb==2.0.1",
  ];
  const executable = join(await installVirtualenv("dbt-1.12", pins), "bin/dbt");
  const late = {
    name: "late",
    holds: "source:raw.late",
    ready_when: "select count(*) > 0 from raw.late",
    poll: { every: "1s", give_up_after: "10m" },
  };
  const project = await dbtProject({
    files: {
      "models/optional.sql": "{{ config(materialized='table', on_error='continue') }} select missing_column",
      "models/child.sql": "-- {{ ref('optional') }}\nselect * from {{ source('raw', 'late') }}",
      "models/schema.yml": { version: 2, sources: [{ name: "raw", tables: [{ name: "late" }] }] },
    },
    config: { dbt: { executable }, docs: { enabled: false }, late_sources: [late] },
    sql: "create schema raw; create table raw.late (id int)",
  });
  const night = project.startNight();
  await night.printed("Waiting for late");
  await project.query("insert into raw.late values (1)");
  expect((await night.finished).json).toMatchObject({
    status: "failed",
    nodes: { planned: 2, succeeded: 1, failed: 1 },
    failures: [{ name: "optional" }],
  });
});
