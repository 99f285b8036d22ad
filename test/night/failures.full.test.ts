import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { expect, test } from "vitest";
import { dbtProject, model, models, RUN_DATE } from "../support/dbt-project.ts";
import {
  arrival,
  LATE_SOURCE_FILES,
  LATE_TABLE,
  lateSource,
  SENTINEL_TABLE,
  waiting,
} from "./late-source.ts";
import { expectRun, once, UNAVAILABLE } from "./outcome.ts";

const classes = ({ json }) =>
  Object.fromEntries(
    json.failures.map((f) => [f.unique_id.split(".")[2], `${f.class}${f.recovered ? ", recovered" : ""}`]),
  );

test("transient faults are retried within their budget before a halt, and tomorrow starts clean", async () => {
  const project = await dbtProject({
    files: {
      ...models({
        broken: [],
        flaky: [],
        down: [],
        slow: [],
        vendor: [],
        tested: [],
        below_test: ["tested"],
      }),
      "tests/flaky_test.sql": "select * from {{ ref('tested') }} where not ({{ fault('flaky_test') }})",
    },
    config: { retry: { attempts: 3, backoff: "1s", transient: ["vendor is (busy|away)"] } },
  });
  await project.fail("broken", "The flux capacitor is empty", 1);
  await project.fail("flaky", UNAVAILABLE, 2);
  await project.fail("down", UNAVAILABLE, 3);
  await project.fail("slow", "Operation did not complete within the designated timeout.", 2);
  await project.fail("vendor", "The vendor is away", 1);
  await project.fail("flaky_test", "Exceeded rate limits: too many queries", 1);

  const night = await project.night();

  expectRun(night, { status: "failed", nodes: { failed: 3, unbuilt: 0 } });
  expect(classes(night)).toEqual({
    broken: "permanent",
    down: "transient",
    slow: "transient",
    flaky: "transient, recovered",
    vendor: "transient, recovered",
    flaky_test: "transient, recovered",
  });
  expect(await project.attempts()).toEqual({
    ...once("broken", "tested", "below_test"),
    flaky: 3,
    down: 3,
    slow: 2,
    vendor: 2,
    flaky_test: 2,
  });
  expect(await project.builds()).toEqual(once("flaky", "vendor", "tested", "below_test"));

  expectRun(await project.sunup("run", "--date", "2025-06-11"), { status: "succeeded", failures: [] });
  expect(await project.builds()).toEqual({
    ...once("broken", "down", "slow"),
    flaky: 2,
    vendor: 2,
    tested: 2,
    below_test: 2,
  });
});

test("build-unaffected waits for the late half, but builds nothing on a model that failed its test", async () => {
  const project = await dbtProject({
    files: {
      ...LATE_SOURCE_FILES,
      ...models({ sound: [], on_sound: ["sound", "late.projections"], on_bad: ["bad", "late.projections"] }),
      "models/bad.sql": "select amount from late.amounts",
      "tests/no_negatives.sql": "select * from {{ ref('bad') }} where amount < 0",
    },
    config: { on_failure: "build-unaffected", late_sources: [lateSource()] },
    sql: `${LATE_TABLE}${SENTINEL_TABLE} create table late.amounts as select -1 as amount`,
  });
  const night = project.startNight();
  await waiting(project, night);
  await project.query(arrival());

  expectRun(await night.finished, {
    status: "failed",
    failures: [{ unique_id: "test.shop.no_negatives", class: "permanent" }],
  });
  expect(await project.builds()).toEqual(once("sound", "bad", "on_sound"));

  // The data is mended and no SQL changes, so the test passes only if its model is built again.
  await project.query("update late.amounts set amount = 1");
  expectRun(await project.night(), { status: "succeeded" });
  expect(await project.builds()).toEqual({ ...once("sound", "on_sound", "on_bad"), bad: 2 });
});

test("a hook that keeps failing fails the night, and only running it again recovers it", async () => {
  const project = await dbtProject({
    // dbt runs hooks only around a node, so the retry takes the test along.
    files: { ...models({ a: [], b: ["a"] }), "tests/passes.sql": "select * from {{ ref('b') }} where false" },
    dbtProject: {
      "on-run-end": "create or replace table probe.granted as select 1 where {{ fault('hook') }}",
    },
    config: { retry: { attempts: 2, backoff: "1s" } },
  });
  await project.fail("hook", UNAVAILABLE);

  const night = await project.night();

  expectRun(night, {
    status: "failed",
    failures: [{ unique_id: "operation.shop.shop-on-run-end-0", recovered: false }],
  });
  expect(await project.builds()).toEqual(once("a", "b"));

  await project.fail("hook", UNAVAILABLE, 1);
  expectRun(await project.night(), { status: "succeeded" });
  expect(await project.query("from probe.granted")).toHaveLength(1);
});

test("an end hook over dbt's schemas is retried with every schema that it missed", async () => {
  const project = await dbtProject({
    files: {
      ...models({ a: [], b: ["a"] }),
      ...model("mart", [], "schema='marts'"),
      ...model("flaky", [], "schema='other'"),
      "tests/passes.sql": "select * from {{ ref('b') }} where false",
    },
    dbtProject: {
      "on-run-end": `create or replace table probe.granted as
        select unnest({{ schemas | sort | list }}) as name where {{ fault('hook') }}`,
    },
    config: { on_failure: "build-unaffected" },
  });
  await project.fail("hook", "no such role");
  await project.fail("flaky", "bad row");
  expectRun(await project.night(), { status: "failed" });

  await project.fail("hook", "", 0);
  await project.fail("flaky", "", 0);
  expectRun(await project.night(), { status: "succeeded" });
  const granted = await project.query("from probe.granted");
  expect(granted.map(({ name }) => name)).toEqual(["analytics", "analytics_marts", "analytics_other"]);
  expect(await project.builds()).toEqual({ a: 1, b: 2, mart: 2, flaky: 1 });
});

test("a locked database is waited out, --rebuild owes more, and rerun repeats one step", async () => {
  const project = await dbtProject({
    files: { ...models({ a: [], b: ["a"], c: ["b"] }), ...model("aside") },
    config: { retry: { attempts: 5, backoff: "1s" } },
  });
  const lock = await DuckDBInstance.create(join(project.dir, "warehouse.duckdb"));
  const night = project.startNight();
  await night.printed("Could not set lock on file").finally(() => lock.closeSync());
  expectRun(await night.finished, { status: "succeeded" });
  expect(await project.builds()).toEqual(once("a", "b", "c", "aside"));

  expectRun(await project.night("--rebuild", "b"), { status: "succeeded" });
  const callsBefore = project.dbtCalls().length;
  expectRun(await project.sunup("rerun", "docs", "--date", RUN_DATE), { status: "succeeded" });
  expect(
    project
      .dbtCalls()
      .slice(callsBefore)
      .map(({ args }) => args.includes("docs")),
  ).toEqual([true]);
  expect(await project.builds()).toEqual({ a: 1, aside: 1, b: 2, c: 2 });
});
