// The real workflow and steps, with a simulated dbt, on real DuckDB or the BigQuery stand-in.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { UsageError } from "../../functions/lib/errors.ts";
import { WarehouseError } from "../../functions/ports/warehouse.ts";
import { requireRun } from "../../functions/runs/job-state.ts";
import { servicesFor } from "../../functions/runs/services.ts";
import { startBigQueryStandIn } from "../stand-ins/bigquery.ts";
import { virtualPipeline } from "../support/virtual-pipeline.ts";
import { bigQueryAt, startDuckDbWarehouse } from "../support/warehouses.ts";

const DAY_MS = 86_400_000;
const stepsOf = async (pipeline, mode = "prod") =>
  (await requireRun(servicesFor(pipeline.platform, mode), { job: "nightly" })).steps;

/** Its one model is analytics.orders. */
function pipelineOn(warehouse, config, scenario = {}) {
  const pipeline = virtualPipeline({
    config: { docs: { enabled: false }, ...config },
    scenario: { models: { orders: [] }, ...scenario },
  });
  const dbt = pipeline.platform.dbt();
  pipeline.platform.warehouse = async () => warehouse;
  pipeline.platform.dbt = () => ({
    ...dbt,
    async run(command, io) {
      const exit = await dbt.run(command.kind === "compile" ? { ...command, kind: "build" } : command, io);
      const path = join(io.targetPath, "manifest.json");
      const manifest = JSON.parse(readFileSync(path, "utf8"));
      for (const node of Object.values(manifest.nodes))
        Object.assign(node, { database: "shop", schema: "analytics" });
      writeFileSync(path, JSON.stringify(manifest));
      return exit;
    },
  });
  return pipeline;
}

async function duckDbWith(sql) {
  const duckdb = await startDuckDbWarehouse();
  onTestFinished(duckdb.stop);
  await duckdb.run(`CREATE SCHEMA analytics; CREATE TABLE analytics.orders (id INT); ${sql}`);
  return duckdb;
}

describe("on DuckDB", () => {
  const aws_costs = { table: "analytics.cur", delivery_column: "batch" };
  const REPORT = `CREATE TABLE analytics.cur AS
    SELECT 1 AS bill_payer_account_id, DATE '2026-01-01' AS bill_billing_period_start_date, unnest([1, 1, 2, 2]) AS batch`;

  it("changes nothing in a dry run, and de-duplicates and drops in real ones", async () => {
    const { warehouse } =
      await duckDbWith(`${REPORT}; CREATE TABLE analytics.old (id INT); CREATE SCHEMA dbt_pr_1;
      CREATE TABLE analytics.loads AS SELECT true AS done`);
    const pipeline = pipelineOn(warehouse, {
      aws_costs,
      gates: [{ name: "loaded", ready_when: 'select done from "analytics".loads' }],
      cleanup: {
        orphans: { schemas: "analytics", older_than: "12h", drop: true, only_former_models: false },
        stale_schemas: { match: "dbt_pr_*", older_than: "12h", drop: true },
      },
    });
    const nextNight = async (mode) => {
      await pipeline.clock.sleep(DAY_MS);
      await pipeline.run({ mode });
      return stepsOf(pipeline, mode);
    };

    await nextNight("dry-run");
    expect(await nextNight("dry-run")).toMatchObject({
      "dedupe-aws-costs": { would: ["remove 2 rows of 1 delivery from analytics.cur"] },
      "orphaned-tables": { would: ["drop analytics.old"] },
      "stale-schemas": { would: ["drop dbt_pr_1"] },
    });
    expect(await nextNight("prod")).toMatchObject({
      "dedupe-aws-costs": {
        detail: "Removed 2 rows of 1 delivery from analytics.cur.",
        data: { rows_removed: 2 },
      },
      "cost-checks": {
        status: "succeeded",
        detail: expect.stringMatching(/^1m of query time\. Models: orders 1m\./),
      },
      "orphaned-tables": {
        detail:
          "3 orphaned tables. Kept: analytics.cur (sunup.yml uses it), analytics.loads (sunup.yml uses it), analytics.old (its age is unknown).",
      },
      "stale-schemas": { detail: "1 stale schema. Kept: dbt_pr_1 (its age is unknown)." },
    });
    await nextNight("prod");
    const tables = await warehouse.catalog.listContents({ database: "shop", schema: "analytics" });
    expect(tables.map(({ name }) => name)).toEqual(["cur", "loads", "orders"]);
    expect(await warehouse.catalog.listSchemas("shop")).toEqual(["analytics", "main"]);
  });

  it("drops nothing for a failed run, even when asked to rerun the step", async () => {
    const { warehouse } = await duckDbWith("CREATE TABLE analytics.old (id INT)");
    const pipeline = pipelineOn(warehouse, {
      cleanup: { orphans: { schemas: "analytics", older_than: "1h", drop: true, only_former_models: false } },
    });
    await pipeline.run();
    await pipeline.clock.sleep(DAY_MS);
    pipeline.scenario.failures.push({ model: "orders", error: "Syntax error", kills_dbt: false });
    await pipeline.run();
    await pipeline.run({ command: "rerun", step: "orphaned-tables" });
    expect(await stepsOf(pipeline)).not.toHaveProperty("orphaned-tables");
    expect((await pipeline.status()).status).toBe("failed");
    expect(await warehouse.catalog.listContents({ database: "shop", schema: "analytics" })).toHaveLength(2);
  });

  it("builds other models although de-duplication refuses, and running again fixes the run", async () => {
    const duckdb = await duckDbWith(`${REPORT}; UPDATE analytics.cur SET batch = NULL WHERE batch = 1`);
    const pipeline = pipelineOn(duckdb.warehouse, { aws_costs });
    await pipeline.run();
    expect([pipeline.built, (await pipeline.status()).status]).toEqual([["orders"], "degraded"]);
    expect((await stepsOf(pipeline))["dedupe-aws-costs"].detail).toContain("no delivery marker on 2 rows");

    await duckdb.run("UPDATE analytics.cur SET batch = 1 WHERE batch IS NULL");
    await pipeline.run();
    expect([pipeline.built, (await pipeline.status()).status]).toEqual([["orders"], "succeeded"]);
  });
});

describe("the transfer gate", () => {
  const transfer = "projects/shop/locations/eu/transferConfigs/aws";
  const run = (day, state, more = {}) => ({
    name: "run",
    runTime: `2026-01-${day}T08:00:00Z`,
    state,
    ...more,
  });

  async function gated(runs) {
    const standIn = await startBigQueryStandIn();
    onTestFinished(standIn.stop);
    if (runs) standIn.transferRuns[transfer] = runs;
    const gates = [{ name: "aws-billing", transfer, poll: { every: "10m", give_up_after: "20m" } }];
    const pipeline = pipelineOn(bigQueryAt(standIn.endpoint), { gates, costs: { enabled: false } });
    await pipeline.run();
    return { pipeline, standIn, view: await pipeline.status() };
  }

  it.each([
    [
      [run(30, "SUCCEEDED")],
      "given up after 20m: the transfer for 2026-01-31 has not started; its latest run is for 2026-01-30",
    ],
    [undefined, `given up after 20m: the check failed: BigQuery Data Transfer: there is no ${transfer}.`],
  ])("stays shut for %j", async (runs, detail) => {
    const { pipeline, view } = await gated(runs);
    expect([view.status, view.waits[0].detail, pipeline.built]).toEqual(["failed", detail, []]);
  });

  it("reports a failed transfer at once, and resumes when it has been retried", async () => {
    const { pipeline, standIn, view } = await gated([
      run(31, "FAILED", { errorStatus: { message: "S3 said no" } }),
    ]);
    expect([view.status, view.waits[0].detail]).toEqual([
      "failed",
      "the transfer for 2026-01-31 failed: S3 said no",
    ]);
    standIn.transferRuns[transfer] = [run(31, "SUCCEEDED")];
    await pipeline.run();
    expect([(await pipeline.status()).status, pipeline.built]).toEqual(["succeeded", ["orders"]]);
  });
});

describe("cost checks on BigQuery", () => {
  const spent = (user, node, tib) => ({
    user,
    node,
    ofInvocations: node !== null,
    jobs: 1,
    bytesBilled: tib * 2 ** 40,
    slotMs: 0,
  });
  const checkedWith = async (jobs) => {
    const pipeline = pipelineOn({ billing: { jobs } }, { costs: { budget: 10 } });
    await pipeline.run();
    return { ...(await stepsOf(pipeline))["cost-checks"], run: (await pipeline.status()).status };
  };

  it("name the most expensive, and warn without degrading the run", async () => {
    const checked = await checkedWith(async () => [
      spent("dbt@shop", "model.simulated.orders", 2),
      spent("bi@shop", null, 4),
    ]);
    expect(checked).toMatchObject({
      status: "warning",
      run: "succeeded",
      data: { total: 12.5, text: "$12.50" },
    });
    expect(checked.detail).toContain(
      "over its budget of $10.00. Models: orders $12.50. Top spenders in 24 hours: bi@shop $25.00, dbt@shop $12.50.",
    );
  });

  it.each([
    ["BigQuery: Access Denied: Table JOBS", { status: "warning", run: "succeeded", tries: 1 }],
    ["BigQuery: An internal error occurred (HTTP 500)", { status: "failed", run: "degraded", tries: 3 }],
  ])("say so after %s", async (message, expected) => {
    const checked = await checkedWith(() => Promise.reject(new WarehouseError("other", message)));
    expect(checked).toMatchObject({ ...expected, detail: expect.stringContaining(message) });
  });
});

it("reports time for a warehouse that sunup cannot query", async () => {
  const pipeline = virtualPipeline({ scenario: { models: { orders: [] } } });
  pipeline.platform.warehouse = () => Promise.reject(new UsageError("The target is of type postgres."));
  await pipeline.run();
  expect((await stepsOf(pipeline))["cost-checks"]).toMatchObject({
    status: "succeeded",
    data: { text: "1m of query time" },
  });
});

const FAN_OUT = ["orphaned-tables", "stale-schemas", "metabase-docs", "warm-caches"];

it.each(FAN_OUT)(
  "finishes the other branches when %s fails, and puts the failure in the summary",
  async (failing) => {
    const pipeline = virtualPipeline({
      env: { METABASE_API_KEY: "key" },
      config: {
        cleanup: { orphans: { schemas: "analytics" }, stale_schemas: { match: "dbt_pr_*" } },
        metabase: {
          url: "http://127.0.0.1:1",
          database: "Analytics",
          warm: { dashboards: [2] },
          send: { dashboard: 2 },
        },
      },
    });
    const scenario = { models: { orders: [] }, steps: { [failing]: { error: "It broke." } } };
    await pipeline.run({ mode: "simulate", scenario });
    const steps = await stepsOf(pipeline, "simulate");
    for (const name of [...FAN_OUT, "send-dashboard"])
      expect(steps[name].status, name).toBe(name === failing ? "failed" : "succeeded");
    expect(steps.summary.detail).toContain(`but ${failing} failed`);
  },
);
