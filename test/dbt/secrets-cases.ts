import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { type Engine, modelPipeline } from "../support/model-dbt/pipeline.ts";

export const SHOP = {
  models: {
    orders: "select 1 as id",
    analytics_daily: "select * from {{ ref('orders') }}",
    other: "select 2 as id",
  },
  columnTests: { "analytics_daily.id": ["unique"] },
};

/** dbt masks these values in ids, in a key of its events and in a test's status. */
export async function expectNamesToSurviveDbtsMask(engine: Engine) {
  const shop = await modelPipeline({
    engine,
    project: SHOP,
    config: { dbt: { select: "orders+" } },
    env: {
      DBT_ENV_SECRET_DB_USER: "analytics",
      DBT_ENV_SECRET_PASSWORD: "pass",
      DBT_ENV_SECRET_ROLE: "unique",
    },
  });
  const view = await shop.night("2026-01-31");
  expect(view).toMatchObject({ status: "succeeded", nodes: { planned: 3, succeeded: 3 } });
  expect(await shop.rows("analytics_daily")).toEqual([{ id: 1 }]);
  const [ledger] = (await shop.platform.store.list("runs/")).filter((key) => key.includes("/invocations/"));
  const { nodes } = JSON.parse((await shop.platform.store.read(ledger))?.text ?? "");
  // Only dbt's stream says when a node started.
  expect(nodes["model.shop.analytics_daily"]).toMatchObject({
    status: "success",
    started_at: expect.any(String),
  });
  expect(JSON.stringify(nodes)).not.toContain("*****");
  const results = JSON.parse(readFileSync(`${view.artifacts}/run_results.json`, "utf8")).results;
  expect(results.map(({ unique_id }) => unique_id)).toContain("model.shop.analytics_daily");
}
