// How a test uses the model of dbt. model-dbt.full.test.ts holds the model against real dbt.
import { expect, test } from "vitest";
import { modelPipeline, TRANSIENT } from "../support/model-dbt/pipeline.ts";

const project = {
  sources: {
    "raw.orders": { columns: "id int, amount int", rows: [{ id: 1, amount: 10 }] },
    "raw.ads": { columns: "day date, spend int" },
  },
  macros: { "cents(amount)": "{{ amount }} * 100" },
  models: {
    orders: "select id, {{ cents('amount') }} as cents from {{ source('raw', 'orders') }}",
    revenue: "select sum(cents) as cents from {{ ref('orders') }}",
    ads: "select sum(spend) as spend from {{ source('raw', 'ads') }}",
  },
  columnTests: { "orders.id": ["unique"] },
  exposures: { sales: ["revenue"] },
};

test("nights follow the loads and the edits", async () => {
  const shop = await modelPipeline({ project, config: { docs: { enabled: true } } });
  expect(await shop.night("2026-01-31")).toMatchObject({ status: "succeeded", nodes: { succeeded: 4 } });
  expect(await shop.rows("revenue")).toEqual([{ cents: 1000 }]);

  await shop.load("raw.orders", [{ id: 2, amount: 5 }]);
  shop.edit({ macros: { "cents(amount)": "{{ amount }} * 1000" } });
  await shop.night("2026-02-01");
  expect(await shop.rows("revenue")).toEqual([{ cents: 15_000 }]);
});

test("a late source is polled for in the same DuckDB file", async () => {
  const ready_when = "select count(*) > 0 from raw.ads where day = @run_date";
  const late_sources = [{ name: "ads", holds: "source:raw.ads", ready_when, poll: { every: "1h" } }];
  const shop = await modelPipeline({ project, config: { late_sources } });
  shop.at("10:30", () => shop.load("raw.ads", [{ day: "2026-01-31", spend: 7 }]));

  expect(await shop.run()).toMatchObject({
    status: "succeeded",
    ended_at: expect.stringContaining("T11:00"),
  });
  expect(shop.built).toEqual(["orders", "revenue", "ads"]);
  expect(await shop.rows("ads")).toEqual([{ spend: 7 }]);
});

test("a failed test blocks what is below it, until the data is fixed and built again", async () => {
  const shop = await modelPipeline({ project });
  await shop.load("raw.orders", [{ id: 1, amount: 99 }]);
  expect(await shop.run()).toMatchObject({ status: "failed", failures: [{ name: "unique_orders_id" }] });
  expect(shop.built).not.toContain("revenue");

  await shop.sql("delete from raw.orders where amount = 99");
  expect(await shop.run({ rebuild: ["orders"] })).toMatchObject({ status: "succeeded" });
  expect(await shop.rows("revenue")).toEqual([{ cents: 1000 }]);
});

test("a transient error and a kill are tried again", async () => {
  const shop = await modelPipeline({ project });
  shop.fail("orders", { message: TRANSIENT, times: 1 });
  shop.kill("revenue", "before-commit");

  expect(await shop.run()).toMatchObject({ status: "succeeded" });
  expect(shop.dbtCalls.filter((kind) => kind === "build")).toHaveLength(3);
});

test("what the model lacks fails the test, and not just the run", async () => {
  const shop = await modelPipeline({ project, config: { dbt: { select: ["group:finance"] } } });
  await expect(shop.run()).rejects.toThrow("The model of dbt can't select by group:finance.");
});
