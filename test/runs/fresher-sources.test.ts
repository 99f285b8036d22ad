import { expect, test } from "vitest";
import { modelPipeline } from "../support/model-dbt/pipeline.ts";

const source = {
  ...{ columns: "ts timestamp", rows: [{ ts: "2026-01-30" }], loaded_at_field: "ts" },
  freshness: { error_after: { count: 10, period: "day" } },
};

async function fresherShop(config = {}) {
  const shop = await modelPipeline({
    project: {
      sources: { "raw.a": source, "raw.b": source },
      models: { a: "select * from {{ source('raw', 'a') }}", b: "select * from {{ source('raw', 'b') }}" },
    },
    config: { dbt: { select: "source_status:fresher+" }, ...config },
  });
  const night = async (date) => {
    shop.built.length = 0;
    return [(await shop.night(date)).status, ...shop.built];
  };
  return { shop, night };
}

test("the first night builds all, and later ones what is fresher, which may be nothing", async () => {
  const { shop, night } = await fresherShop({ docs: { enabled: true } });
  expect(await night("2026-01-31")).toEqual(["succeeded", "a", "b"]);
  expect(await night("2026-02-01")).toEqual(["succeeded"]);
  await shop.load("raw.b", [{ ts: "2026-02-02" }]);
  expect(await night("2026-02-02")).toEqual(["succeeded", "b"]);
  expect(await night("2026-02-11")).toEqual(["degraded", "a"]);
});

test("the night after a failed one builds what that one did not", async () => {
  const { shop, night } = await fresherShop();
  await night("2026-01-31");
  await shop.load("raw.a", [{ ts: "2026-02-01" }]);
  shop.fail("a");
  expect(await night("2026-02-01")).toEqual(["failed"]);
  shop.cure();
  expect(await night("2026-02-02")).toEqual(["succeeded", "a"]);
  expect(await night("2026-02-03")).toEqual(["succeeded"]);
});

test("a late source is waited for and built on, though it is not fresher at the start", async () => {
  const ready_when = "select max(ts) >= @run_date - 1 from raw.b";
  const { shop, night } = await fresherShop({
    late_sources: [{ name: "b", holds: "source:raw.b", ready_when }],
  });
  await night("2026-01-31");
  shop.at("2026-02-01T09:10", () => shop.load("raw.b", [{ ts: "2026-02-01" }]));
  expect(await night("2026-02-01")).toEqual(["succeeded", "b"]);
  expect(await shop.rows("b")).toHaveLength(2);
});
