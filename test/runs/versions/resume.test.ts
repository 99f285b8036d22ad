import { expect, test } from "vitest";
import { DATE, ONES, shopWith } from "./shop.ts";

/** A night on which only `late` failed, and is cured. */
async function failedShop(options = {}) {
  const shop = await shopWith(options);
  await shop.load("late.runs", [{ id: 1 }]);
  shop.fail("late");
  expect(await shop.night(DATE)).toMatchObject({ status: "failed" });
  shop.cure();
  shop.built.length = 0;
  return shop;
}

async function resumed(shop) {
  expect(await shop.run()).toMatchObject({ status: "succeeded" });
  return shop.built.toSorted();
}

test("with nothing changed, it repeats nothing, though the artifacts have expired", async () => {
  const models = {
    clock: "select '{{ run_started_at }}' as at, {{ var('region') }} as region",
    grows:
      "{{ config(materialized='incremental') }} select 1 as id {% if is_incremental() %} where false {% endif %}",
  };
  const shop = await failedShop({ project: { models } });
  await shop.platform.store.removeAll("artifacts/");
  await shop.goTo("11:00");
  expect(await resumed(shop)).toEqual(["late"]);
  expect(shop.dbtCalls).toEqual(["freshness", "build", "freshness", "build"]);
});

test.each([
  ["dbt_project.yml", (shop) => shop.edit({ vars: { region: 2, unread: 1 } })],
  ["sunup.yml", (shop) => shop.configure({ dbt: { vars: { region: 2 } } })],
])("a var changed in %s rebuilds just what it reaches", async (_, change) => {
  const shop = await failedShop();
  change(shop);
  expect(await resumed(shop)).toEqual(["early", "late"]);
  expect(await shop.rows("late")).toEqual([{ ...ONES, region: 2, late_region: 2 }]);
});

test("an environment variable is seen through a macro, an ephemeral model and a hook", async () => {
  const models = {
    inlined: "{{ config(materialized='ephemeral') }} select {{ level() }} as level",
    reader: "select * from {{ ref('inlined') }}",
    hooked: `{{ config(post_hook="update {{ this }} set id = {{ env_var('LEVEL') }}") }} select 0 as id`,
  };
  const macros = { "rate()": "1", "level()": "{{ env_var('LEVEL') }}" };
  const shop = await failedShop({ project: { models, macros }, env: { LEVEL: "1" } });
  shop.env.LEVEL = "2";
  expect(await resumed(shop)).toEqual(["hooked", "late", "reader"]);
  expect([await shop.rows("reader"), await shop.rows("hooked")]).toEqual([[{ level: 2 }], [{ id: 2 }]]);
});

test.each([
  ["1", ["late"]],
  ["2", ["late", "other"]],
])("SQL that only compiling shows is compared by its text: %s", async (value, built) => {
  const models = { other: "select {{ env_var('LEVEL_' ~ 'A') }} as id" };
  const shop = await failedShop({ project: { models }, env: { LEVEL_A: "1" } });
  shop.env.LEVEL_A = value;
  expect(await resumed(shop)).toEqual(built);
});

test("after dbt.target changed, the other target's models don't count as built", async () => {
  const shop = await failedShop();
  shop.configure({ dbt: { target: "dev" } });
  expect(await resumed(shop)).toEqual(["early", "factors", "late", "other"]);
  expect(await shop.rows("dev.late")).toEqual([ONES]);
});

test("what a killed dbt built is known by its code", async () => {
  const shop = await shopWith({ config: { retry: { attempts: 1 } } });
  await shop.load("late.runs", [{ id: 1 }]);
  shop.kill("late", "before-commit");
  expect(await shop.night(DATE)).toMatchObject({ status: "failed" });
  shop.built.length = 0;
  shop.edit({ macros: { "rate()": "2" } });
  expect((await resumed(shop)).filter((name) => name !== "other")).toEqual(["early", "late"]);
});

const PUBLISHES = {
  late_sources: [
    {
      name: "runs",
      holds: ["source:late.runs"],
      ready_when: "select count(*) > 0 from late.runs",
      poll: { every: "30m", give_up_after: "1h" },
      on_give_up: "publish",
    },
  ],
};

test("a degraded run resumed on new code ends on the new code alone", async () => {
  const shop = await shopWith({ config: PUBLISHES });
  expect(await shop.night(DATE)).toMatchObject({ status: "degraded" });
  shop.edit({ macros: { "rate()": "2" } });
  await shop.load("late.runs", [{ id: 1 }]);
  expect(await shop.run()).toMatchObject({ status: "succeeded" });
  expect(await shop.rows("late")).toEqual([{ ...ONES, rate: 2, late_rate: 2 }]);
});

test("the last good run keeps an unbuilt node's earlier record, and has none for one never built", async () => {
  const shop = await shopWith({ config: PUBLISHES });
  const latest = async (name) =>
    JSON.parse((await shop.platform.store.read(`latest/nightly/${name}.json`)).text);
  await shop.load("late.runs", [{ id: 1 }]);
  await shop.night(DATE);
  const before = await latest("manifest");

  await shop.sql("delete from late.runs");
  const late = "select id, {{ rate() }} as rate from {{ source('late', 'runs') }}";
  shop.edit({ models: { other: "select 2 as id", late, unborn: late }, macros: { "rate()": "2" } });
  expect(await shop.night("2026-02-01")).toMatchObject({ status: "degraded" });

  const { nodes, macros, parent_map } = await latest("manifest");
  expect(nodes["model.shop.other"].raw_code).toBe("select 2 as id");
  expect(nodes["model.shop.late"]).toEqual(before.nodes["model.shop.late"]);
  expect(macros["macro.shop.rate"]).toEqual(before.macros["macro.shop.rate"]);
  expect([nodes["model.shop.unborn"], parent_map["model.shop.unborn"]]).toEqual([undefined, undefined]);
  expect((await latest("nodes")).nodes).toMatchObject({
    "model.shop.other": { run: "nightly/2026-02-01T0900Z" },
    "model.shop.late": { run: "nightly/2026-01-31T0900Z" },
  });
});
