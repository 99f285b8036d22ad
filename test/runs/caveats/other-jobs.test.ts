import { expect, test } from "vitest";
import { ADS, caveatsOf, FRESH, HOURLY, STALE, shopWith } from "./shop.ts";

const hourly = { job: "hourly" };

async function withFailedTest(config = {}) {
  const shop = await shopWith({ config: { jobs: [HOURLY], ...config } });
  await shop.load("raw.orders", [{ id: 1, ts: FRESH }]);
  await shop.run();
  shop.built.length = 0;
  return shop;
}

test.each([
  ["hold", []],
  ["degrade", ["export"]],
])("below the night's failed test, on_failed_upstream: %s builds %j", async (on_failed_upstream, built) => {
  const shop = await withFailedTest({ on_failed_upstream });
  expect(await shop.run(hourly)).toMatchObject({
    status: "degraded",
    caveats: [{ kind: "failed-upstream", name: "unique_orders_id", left_by: "nightly/2026-01-31T0900Z" }],
  });
  expect(shop.built).toEqual(built);

  await shop.sql("create or replace table raw.orders as select distinct * from raw.orders");
  expect(await shop.run()).toMatchObject({ status: "succeeded" });
  expect(await shop.run(hourly)).toMatchObject({ status: "succeeded", caveats: [] });
  expect(await shop.rows("export")).toEqual([{ n: 1 }]);
});

test("a failure beside the job's nodes holds nothing", async () => {
  const shop = await shopWith({ config: { jobs: [HOURLY] } });
  shop.fail("revenue");
  await shop.run();
  expect(await shop.run(hourly)).toMatchObject({ status: "succeeded", caveats: [] });
});

test("a failed model stands across nights, until some run builds it", async () => {
  const shop = await shopWith({ config: { jobs: [HOURLY, { ...HOURLY, name: "fix", select: "orders" }] } });
  await shop.run();
  shop.fail("orders");
  await shop.night("2026-02-01");
  expect(caveatsOf(await shop.run(hourly))).toContain("failed-upstream orders");
  shop.cure();
  await shop.load("raw.orders", [{ id: 2, ts: "2026-02-01 08:00" }]);
  await shop.run({ job: "fix" });
  expect(await shop.run(hourly)).toMatchObject({ status: "succeeded", caveats: [] });
});

test("a job that reads a source which the night still waits for has a caveat", async () => {
  const models = { export: "select count(*) as n from {{ source('raw', 'ads') }}" };
  const late_sources = [{ ...ADS, on_give_up: "publish" }];
  const shop = await shopWith({ models, config: { jobs: [HOURLY], late_sources } });
  shop.at("10:10", () => shop.send(hourly));
  await shop.run();
  expect(await shop.status(hourly)).toMatchObject({
    status: "degraded",
    caveats: [{ kind: "missing-source" }],
  });

  // The night has given up, and never learns of the arrival.
  await shop.load("raw.ads", [{ spend: 1 }]);
  expect(await shop.run(hourly)).toMatchObject({ status: "succeeded", caveats: [] });
});

test("a table that the night built on a stale source passes its caveat on, until it is built again", async () => {
  const shop = await shopWith({ loaded: STALE, config: { jobs: [HOURLY] } });
  await shop.run();
  await shop.load("raw.orders", [{ id: 2, ts: FRESH }]);
  expect(caveatsOf(await shop.run(hourly))).toEqual(["stale-source raw.orders"]);
  expect(await shop.run()).toMatchObject({ status: "succeeded" });
  expect(await shop.run(hourly)).toMatchObject({ status: "succeeded" });
  expect(await shop.rows("export")).toEqual([{ n: 2 }]);
});
