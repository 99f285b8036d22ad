// Real dbt, through the built command line.
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { expect, test } from "vitest";
import { dbtProject, model } from "../../support/dbt-project.ts";

const blocking = ({ json }) =>
  json.checks.filter(({ status }) => status === "blocked").map(({ name }) => name);

test("two requests made together run one dbt, which reports its rows before and after", async () => {
  const project = await dbtProject({
    files: { "models/orders.sql": "select * from range({{ var('rows') }})", ...model("other") },
    sql: "create schema analytics; create table analytics.orders as select * from range(2)",
  });
  const args = ["--", "build", "--select", "orders", "--vars", "{rows: 5}"];
  // Two processes that start together often do so in the same millisecond.
  const sameStart = `Object.defineProperty(performance, "timeOrigin", { value: ${Date.now()} })`;
  project.env.NODE_OPTIONS = `--import=data:text/javascript,${encodeURIComponent(sameStart)}`;
  const both = await Promise.all([project.sunup("dbt", ...args), project.sunup("dbt", ...args)]);
  const [ran, stopped] = both.toSorted((a, b) => Number(a.code) - Number(b.code));
  expect([ran.code, stopped.code], ran.output).toEqual([0, 1]);
  // Which checks see the other request depends on how far it had come.
  expect(blocking(stopped)).not.toEqual([]);
  expect(await project.builds()).toEqual({ orders: 1 });
  expect(ran.output).toContain("OK created sql table model analytics.orders");
  expect(ran.json.row_counts).toEqual([
    { unique_id: "model.shop.orders", table: "warehouse.analytics.orders", before: 2, after: 5 },
  ]);
});

test("a writer that sunup didn't start blocks it, and so does the cloud's target", async () => {
  const project = await dbtProject({
    files: model("a"),
    config: { cloud: { project: "my-project", target: "prod" } },
  });
  const writer = await DuckDBInstance.create(join(project.dir, "warehouse.duckdb"));
  const stopped = await project.sunup("dbt", "--", "run").finally(() => writer.closeSync());
  expect([stopped.code, blocking(stopped)]).toEqual([1, ["warehouse-queries"]]);

  project.write({
    "profiles.yml": { shop: { target: "dev", outputs: { prod: { type: "duckdb", path: "prod.duckdb" } } } },
  });
  const refused = await project.sunup("dbt", "--override", "urgent", "--", "run", "-tprod");
  expect([refused.code, refused.json.error]).toEqual([
    2,
    expect.stringContaining("belongs to the deployed pipeline"),
  ]);
  project.configure();
  expect((await project.sunup("dbt", "--cloud", "--", "run")).code).toBe(2);
  expect(project.dbtCalls()).toEqual([]);
});

test("another terminal stops it, and a mistyped selector exits 1", async () => {
  const project = await dbtProject({ files: model("a") });
  const mistyped = await project.sunup("dbt", "--", "test", "--select", "custmers");
  expect([mistyped.code, mistyped.json.detail]).toEqual([1, "dbt did nothing. No node matches custmers."]);
  await project.hang("a");
  const running = project.start("dbt", "--", "run");
  await running.printed("Fault injected in a");
  expect(await project.sunup("dbt", "--stop")).toMatchObject({ code: 0, json: { status: "cancelled" } });
  expect(await running.finished).toMatchObject({
    code: 1,
    json: { detail: expect.stringMatching(/^Stopped by/) },
  });
});

test("its log is live, and Ctrl-C stops dbt and frees the lock", async () => {
  const project = await dbtProject({ files: model("a") });
  await project.hang("a");
  const running = project.start("dbt", "--", "run");
  await running.printed("Fault injected in a");
  expect(blocking(await project.sunup("dbt", "--checks"))).toEqual([
    "manual-run",
    "dbt-job",
    "warehouse-queries",
  ]);
  running.signalGroup("SIGINT");
  expect(await running.finished).toMatchObject({ code: 1, json: { status: "cancelled" } });
  expect((await project.sunup("dbt", "--checks")).code).toBe(0);
});
