import { expect, test } from "vitest";
import { TRANSIENT } from "../../support/model-dbt/pipeline.ts";
import { DATE, ONES, shopWith } from "./shop.ts";

/** Edits while the run waits, and then lets the source arrive. `built` has only what followed. */
async function nightWithEdit(shop, edit) {
  shop.at("09:30", async () => {
    shop.built.length = 0;
    await (typeof edit === "function" ? edit() : shop.edit(edit));
    await shop.load("late.runs", [{ id: 1 }]);
  });
  return shop.night(DATE);
}

test("a late night without an edit starts no extra dbt", async () => {
  const shop = await shopWith();
  expect(await nightWithEdit(shop, {})).toMatchObject({ status: "succeeded" });
  expect(shop.dbtCalls).toEqual(["freshness", "build", "build"]);
});

test.each([
  ["a macro", { macros: { "rate()": "2" } }, ["early", "late"], { rate: 2, late_rate: 2 }],
  ["a var", { vars: { region: 2 } }, ["early", "late"], { region: 2, late_region: 2 }],
  ["a seed", { seeds: { factors: "factor\n2\n" } }, ["factors", "early", "late"], { factor: 2 }],
  [
    "an early model",
    { models: { early: "select 3 as rate, 1 as region, 1 as factor" } },
    ["early", "late"],
    { rate: 3 },
  ],
  [
    "a description",
    { files: { "models/a.yml": { models: [{ name: "early", description: "New" }] } } },
    ["late"],
    {},
  ],
])("%s edited during the wait reaches both halves, and nothing else", async (_, edit, built, row) => {
  const shop = await shopWith();
  expect(await nightWithEdit(shop, edit)).toMatchObject({ status: "succeeded" });
  expect(shop.built).toEqual(built);
  expect(await shop.rows("late")).toEqual([{ ...ONES, ...row }]);
});

test("a model added during the wait is built, and a removed one leaves the plan", async () => {
  const shop = await shopWith();
  const late = "select n from {{ ref('added') }}, {{ source('late', 'runs') }}";
  const run = await nightWithEdit(shop, { models: { added: "select 7 as n", late, other: null } });
  expect(run).toMatchObject({ status: "succeeded", nodes: { planned: 4, succeeded: 4 } });
  expect(shop.built).toEqual(["added", "late"]);
});

test("a source that an edit adds is checked for freshness", async () => {
  const shop = await shopWith();
  await shop.sql("create table late.old as select timestamp '2020-01-01' as ts");
  const freshness = { error_after: { count: 1, period: "day" } };
  const run = await nightWithEdit(shop, {
    sources: { "late.old": { loaded_at_field: "ts", freshness } },
    models: { other: "select * from {{ source('late', 'old') }}" },
  });
  expect(run).toMatchObject({ status: "degraded", caveats: [{ kind: "stale-source", name: "late.old" }] });
});

test("an edit that dbt can't parse fails the run, and says so", async () => {
  const shop = await shopWith();
  const run = await nightWithEdit(shop, { models: { other: "select * from {{ ref('nowhere') }}" } });
  expect(run.status).toBe("failed");
  expect(run.reason).toMatch(/has changed since the run began.*nowhere/s);
});

test("the profile's target changed during the wait: all is built there", async () => {
  const shop = await shopWith();
  const outputs = { dev: { type: "duckdb", path: "warehouse.duckdb", schema: "dev" } };
  const run = await nightWithEdit(shop, { files: { "profiles.yml": { shop: { target: "dev", outputs } } } });
  expect(run.status).toBe("succeeded");
  expect(await shop.rows("dev.late")).toEqual([ONES]);
  expect(await shop.rows("dev.other")).toEqual([{ id: 1 }]);
});

test("a model that failed before the wait gets another try once it is edited", async () => {
  const project = { models: { other: "select nope" } };
  const shop = await shopWith({ project, config: { on_failure: "build-unaffected" } });
  expect(await nightWithEdit(shop, { models: { other: "select 2 as id" } })).toMatchObject({
    status: "succeeded",
  });
  expect(await shop.rows("other")).toEqual([{ id: 2 }]);
});

test("a macro edited between retries reaches what the first try built", async () => {
  const shop = await shopWith();
  await shop.load("late.runs", [{ id: 1 }]);
  shop.fail("late", { message: TRANSIENT, times: 1 });
  shop.at("09:00:10", () => shop.edit({ macros: { "rate()": "2" } }));
  expect(await shop.night(DATE)).toMatchObject({ status: "succeeded" });
  expect(await shop.rows("late")).toEqual([{ ...ONES, rate: 2, late_rate: 2 }]);
});

/** Edits after sunup has looked at the project, and before dbt parses it. */
function editAsDbtStarts(shop, kinds, editFor) {
  const { dbt } = shop.platform;
  let starts = 0;
  shop.platform.dbt = (workspace) => ({
    ...dbt(workspace),
    run(command, io) {
      if (kinds.includes(command.kind)) shop.edit(editFor(++starts));
      return dbt(workspace).run(command, io);
    },
  });
}

test.each([
  ["macro", { macros: { "rate()": "2" } }, { rate: 2, late_rate: 2 }],
  ["var", { vars: { region: 2 } }, { region: 2, late_region: 2 }],
])("a %s edited just as the late half starts is found in dbt's own manifest", async (_, edit, row) => {
  const shop = await shopWith();
  editAsDbtStarts(shop, ["build"], (build) => (build === 2 ? edit : {}));
  expect(await nightWithEdit(shop, {})).toMatchObject({ status: "succeeded" });
  expect(await shop.rows("late")).toEqual([{ ...ONES, ...row }]);
});

test("a project that never stops changing fails the run", async () => {
  const shop = await shopWith();
  await shop.load("late.runs", [{ id: 1 }]);
  editAsDbtStarts(shop, ["build", "parse"], (start) => ({ macros: { "rate()": `${start + 1}` } }));
  const run = await shop.night(DATE);
  expect(run.status).toBe("failed");
  expect(run.reason).toContain("changed more than 10 times");
});
