import { describe, expect, test } from "vitest";
import { ADS, caveatsOf, FRESH, STALE, shopWith } from "./shop.ts";

describe("a stale source", () => {
  test("degrades the run, and running again builds below it once it is loaded", async () => {
    const shop = await shopWith({ loaded: STALE });
    expect(await shop.run()).toMatchObject({
      status: "degraded",
      caveats: [
        {
          kind: "stale-source",
          unique_id: "source.shop.raw.orders",
          message: "raw.orders is stale: loaded 90d ago.",
          age_seconds: 90 * 86_400,
          exposures: ["exposure.shop.sales"],
        },
      ],
    });
    shop.built.length = 0;
    expect(await shop.run()).toMatchObject({ status: "degraded" });
    expect(shop.built).toEqual([]);

    await shop.load("raw.orders", [{ id: 2, ts: FRESH }]);
    expect(await shop.run({ command: "rerun", step: "source-freshness" })).toMatchObject({
      status: "degraded",
    });
    expect(await shop.run()).toMatchObject({ status: "succeeded", caveats: [] });
    expect(shop.built).toEqual(["orders", "revenue"]);
    expect(await shop.rows("revenue")).toEqual([{ orders: 2 }]);
  });

  test.each([
    ["hold", "degraded", ["ads"]],
    ["fail", "failed", []],
  ])("with on_stale_source: %s, the run ends %s", async (on_stale_source, status, built) => {
    const shop = await shopWith({ loaded: STALE, config: { on_stale_source } });
    expect(await shop.run()).toMatchObject({ status, caveats: [{ kind: "stale-source", holds: true }] });
    expect(shop.built).toEqual(built);
    await shop.load("raw.orders", [{ id: 2, ts: FRESH }]);
    expect(await shop.run()).toMatchObject({ status: "succeeded", nodes: { unbuilt: 0 } });
  });

  test("a dashboard that reads it directly is not ready", async () => {
    const board = {
      name: "board",
      type: "dashboard",
      owner: { name: "Sales" },
      depends_on: ["source('raw', 'orders')"],
    };
    const shop = await shopWith({
      loaded: STALE,
      project: { files: { "models/board.yml": { exposures: [board] } } },
    });
    expect((await shop.run()).exposures).toContainEqual(
      expect.objectContaining({ name: "board", state: "not-ready" }),
    );
  });

  test("a check that fails counts as stale", async () => {
    const shop = await shopWith();
    await shop.sql("alter table raw.orders rename ts to loaded");
    expect(caveatsOf(await shop.run())).toEqual(["stale-source raw.orders"]);
  });

  test("is judged after the gate that waits for its load", async () => {
    const gate = { name: "load", ready_when: "select count(*) > 1 from raw.orders", poll: { every: "1h" } };
    const shop = await shopWith({ loaded: STALE, config: { gates: [gate], on_stale_source: "fail" } });
    shop.at("10:30", () => shop.load("raw.orders", [{ id: 2, ts: FRESH }]));
    expect(await shop.run()).toMatchObject({ status: "succeeded", caveats: [] });
    expect(shop.dbtCalls.filter((call) => call === "freshness")).toHaveLength(2);
  });

  test("a fresh one is checked once, gate or not, and doesn't turn stale under finished tables", async () => {
    const shop = await shopWith({ config: { gates: [{ name: "load", ready_when: "select true" }] } });
    shop.fail("ads");
    await shop.run();
    expect(shop.dbtCalls.filter((call) => call === "freshness")).toHaveLength(1);
    shop.cure();
    await shop.goTo("2026-02-01T08:30");
    expect(await shop.run()).toMatchObject({ status: "succeeded", caveats: [] });
  });

  test("a late source is judged on arrival, before anything is built on it", async () => {
    const late = { ...ADS, name: "orders", holds: "source:raw.orders" };
    const shop = await shopWith({ loaded: STALE, config: { late_sources: [late], on_stale_source: "hold" } });
    shop.at("10:30", () => shop.load("raw.ads", [{ spend: 1 }]));
    expect(caveatsOf(await shop.run())).toEqual(["stale-source raw.orders"]);
    expect(shop.built).toEqual(["ads"]);
  });
});

describe("a missing source", () => {
  test("that was released degrades the run, and is built on once it has landed", async () => {
    const shop = await shopWith({ config: { late_sources: [ADS] } });
    shop.at("09:30", () => shop.send({ command: "release", source: "ads", reason: "the feed is down" }));
    expect(await shop.run()).toMatchObject({
      status: "degraded",
      caveats: [{ kind: "missing-source", name: "raw.ads", exposures: ["exposure.shop.marketing"] }],
    });
    await shop.load("raw.ads", [{ spend: 1 }]);
    shop.built.length = 0;
    expect(await shop.run()).toMatchObject({ status: "succeeded", caveats: [] });
    expect(shop.built).toEqual(["ads"]);
    expect(await shop.rows("ads")).toEqual([{ ads: 1 }]);
  });

  test("a released gate is a caveat on everything, until it opens", async () => {
    const { holds: _, ...gate } = ADS;
    const shop = await shopWith({ config: { gates: [gate] } });
    shop.at("09:30", () => shop.send({ command: "release", source: "ads", reason: "go on" }));
    expect((await shop.run()).caveats).toMatchObject([
      { unique_id: "gate.ads", exposures: ["exposure.shop.marketing", "exposure.shop.sales"] },
    ]);
    await shop.load("raw.ads", [{ spend: 1 }]);
    expect(await shop.run()).toMatchObject({ status: "succeeded" });
    expect(await shop.rows("ads")).toEqual([{ ads: 1 }]);
  });
});

test("warnings are listed, new ones first, and the run still succeeds", async () => {
  const warns = "{{ config(severity='warn') }} select * from {{ ref('orders') }}";
  const shop = await shopWith({ project: { tests: { always: warns } } });
  expect(await shop.run()).toMatchObject({
    status: "succeeded",
    nodes: { warned: 1 },
    caveats: [{ kind: "test-warning", message: "always warned on 1 row.", is_new: true, degrades: false }],
  });
  shop.edit({ tests: { recent: warns } });
  await shop.load("raw.orders", [{ id: 2, ts: "2026-01-31 20:00" }]);
  expect((await shop.night("2026-02-01")).caveats).toMatchObject([
    { name: "raw.orders", is_new: true },
    { name: "recent", is_new: true },
    { name: "always", is_new: false },
  ]);
});

describe("an acknowledgement", () => {
  const ack = { command: "ack", node: "raw.orders", reason: "the shop is shut", until: "2026-02-01" };

  test("keeps the caveat listed, and stops it degrading until its date has passed", async () => {
    const shop = await shopWith({ loaded: STALE });
    await shop.run();
    await shop.send(ack);
    const listed = [{ kind: "stale-source", degrades: false, acknowledged: { reason: "the shop is shut" } }];
    expect(await shop.status()).toMatchObject({ status: "succeeded", caveats: listed });
    expect(await shop.night("2026-02-01")).toMatchObject({ status: "succeeded", caveats: listed });
    expect(await shop.night("2026-02-02")).toMatchObject({ status: "degraded" });
    expect(await shop.status({ run_date: "2026-02-01" })).toMatchObject({ caveats: listed });
  });

  test("doesn't make ready what was held back, and can be taken back", async () => {
    const shop = await shopWith({ loaded: STALE, config: { on_stale_source: "hold" } });
    await shop.run();
    expect((await shop.send(ack)).message).toContain("To build what it held back");
    expect(await shop.status()).toMatchObject({ status: "degraded" });
    expect(await shop.run()).toMatchObject({ status: "succeeded", nodes: { unbuilt: 0 } });
    await shop.send({ command: "ack", node: "source.shop.raw.orders", off: true });
    expect(await shop.status()).toMatchObject({ status: "degraded" });
  });

  test.each([
    [{ node: "raw.order" }, "Did you mean raw.orders?"],
    [{ until: "2026-01-30" }, "has passed"],
    [{ reason: undefined }, "Give a reason and an end date"],
  ])("refuses %o", async (change, message) => {
    const shop = await shopWith({ loaded: STALE });
    await shop.run();
    await expect(shop.send({ ...ack, ...change })).rejects.toThrow(message);
  });
});
