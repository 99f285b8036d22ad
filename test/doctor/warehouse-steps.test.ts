import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { runChecks } from "../../cli/commands/doctor/check.ts";
import { WAREHOUSE_STEP_CHECKS } from "../../cli/commands/doctor/warehouse-steps.ts";
import { configSchema } from "../../functions/config/schema.ts";
import { systemClock } from "../../functions/ports/clock.ts";
import { startBigQueryStandIn } from "../stand-ins/bigquery.ts";
import { bigQueryAt, startDuckDbWarehouse } from "../support/warehouses.ts";

let duckdb: Awaited<ReturnType<typeof startDuckDbWarehouse>>;
beforeAll(async () => {
  duckdb = await startDuckDbWarehouse();
  await duckdb.run(`CREATE SCHEMA analytics; CREATE SCHEMA dbt_pr_1;
    CREATE TABLE analytics.cur ("bill/PayerAccountId" TEXT, "bill/BillingPeriodStartDate" DATE, loaded_at DATE)`);
});
afterAll(() => duckdb.stop());

async function examine(settings, warehouse = duckdb.warehouse) {
  const config = configSchema.parse({ dbt: { project_dir: "." }, costs: { enabled: false }, ...settings });
  const subject = { project: { config }, platform: { clock: systemClock, warehouse: async () => warehouse } };
  const checks = WAREHOUSE_STEP_CHECKS.map((check) => ({ ...check, needs: [] }));
  const lines: string[] = [];
  await runChecks(checks, subject, ({ status, detail }) => lines.push(`${status}: ${detail}`));
  return lines;
}

const transfer = "projects/shop/locations/eu/transferConfigs/aws";
const gates = [{ name: "aws", transfer }];
const report = (table, delivery_column) => ({ aws_costs: { table, delivery_column } });

it.each([
  [report("analytics.cur", "loaded_at"), /^ok: analytics.cur has a payer/],
  [report("analytics.cur", "loaded"), /^failed: .*has no column loaded. Did you mean loaded_at\?/],
  [report("analytics.later", "loaded_at"), /^warning: .*no table "shop.analytics.later"/],
  [{ costs: { budget: 5 } }, /^warning: costs.budget is in dollars/],
  [{ cleanup: { orphans: { schemas: "analytics" } } }, /^ok: only reports in analytics$/],
  [{ cleanup: { orphans: { schemas: "analytic" } } }, /^warning: .*Did you mean analytics\?/],
  [{ cleanup: { stale_schemas: { match: "dbt_pr_*", drop: true } } }, /^ok: drops; match covers dbt_pr_1$/],
  [{ gates }, /^failed: A transfer check needs BigQuery/],
])("examines %j, and nothing that isn't configured", async (settings, line) => {
  expect(await examine(settings)).toEqual([expect.stringMatching(line)]);
});

it("reads a transfer, and warns when the JOBS view is denied", async () => {
  const standIn = await startBigQueryStandIn();
  onTestFinished(standIn.stop);
  standIn.transferRuns[transfer] = [{ name: "run", runTime: "2026-01-31T08:00:00Z", state: "SUCCEEDED" }];
  standIn.fault = { kind: "a 403", path: /\/jobs$/ };
  expect(await examine({ gates, costs: {} }, bigQueryAt(standIn.endpoint))).toEqual([
    "ok: aws has 1 run",
    expect.stringMatching(/^warning: BigQuery: Access Denied/),
  ]);
});
