import { expect, test } from "vitest";
import { outlineBackfill, outlineLines } from "../../../cli/commands/print/dates.ts";
import { parseAndPlan } from "../../../cli/local/parse-project.ts";
import { configOf } from "../../../functions/config/release.ts";
import { divideBackfill } from "../../../functions/dbt/dates/backfill-plan.ts";
import { backfillTime, releaseForBackfill } from "../../../functions/runs/backfill.ts";
import { backfill, DAY, daysIn, incremental, MODELS, ORDERS, range, shopWith, valuesIn } from "./shop.ts";

const { daily } = MODELS;
const SNAPSHOTS = {
  history:
    "{{ config(unique_key='id', strategy='check', check_cols=['value']) }} select * from {{ ref('cur') }}",
};
/** A dated model that sees the run date only through a table. */
const THROUGH_TABLE = {
  staged: `select day, id, value from ${ORDERS} where day = ${DAY}`,
  daily: `${incremental()} select * from {{ ref('staged') }}`,
  report: "select value from {{ ref('staged') }}",
};
const JANUARY = { ...range("01-01", "01-03"), select: "daily+" };
const runOf = (shop, { reply }, date) =>
  shop.status({ job: reply.data.job, scheduled_at: `2026-${date}T00:00:00.000Z` });

test("a backfill leaves current-state models current, and builds each once", async () => {
  const shop = await shopWith(MODELS, { project: { snapshots: SNAPSHOTS } });
  await shop.night("2026-01-31");
  shop.built.length = 0;
  expect((await backfill(shop, JANUARY)).status).toBe("succeeded");
  expect(shop.built.toSorted()).toEqual(["cur", "daily", "daily", "daily", "today", "total"]);
  expect([await valuesIn(shop, "cur"), await valuesIn(shop, "today")]).toEqual([["01-31"], ["01-31"]]);
  expect(await shop.rows("total")).toEqual([{ days: 4 }]);
  expect(await shop.status()).toMatchObject({ status: "succeeded", caveats: [] });
  expect((await backfill(shop, JANUARY)).status).toBe("succeeded");
  expect(shop.built).toHaveLength(6);
});

test("its plan gives each model's reason", async () => {
  const shop = await shopWith({ ...MODELS, ...THROUGH_TABLE }, { project: { snapshots: SNAPSHOTS } });
  const asked = { dates: [], base_job: "nightly", select: ["daily+"], exclude: [] };
  const config = configOf(releaseForBackfill(await shop.platform.currentRelease(), asked));
  const plan = await parseAndPlan(shop.platform, config, "backfill-1", backfillTime("2026-01-01"));
  expect(outlineLines(outlineBackfill(plan, divideBackfill(plan)), "2026-01-31")).toEqual([
    "For each date: daily (appends by date, so a date that it holds is skipped)",
    "For each date: staged (read by a dated model, and different on each date)",
    "Once at the end, for 2026-01-31: cur, today, total, staged (current state)",
    "Left out: history (a snapshot records the present)",
  ]);
});

test("a date that an appending model holds is skipped and said, unless forced", async () => {
  const shop = await shopWith({ daily }, { project: { columnTests: { "daily.id": ["not_null"] } } });
  await shop.night("2026-01-31");
  const keys = { ...range("01-30", "01-31"), select: "daily" };
  expect((await backfill(shop, keys)).status).toBe("succeeded");
  expect(await daysIn(shop, "daily")).toEqual(["01-30", "01-31"]);
  expect(shop.logs.map(({ message }) => message)).toContain(
    "daily already holds 2026-01-31, so it is skipped.",
  );
  const forced = await backfill(shop, { ...keys, force: true });
  expect(await daysIn(shop, "daily")).toEqual(["01-30", "01-30", "01-31", "01-31"]);
  expect(await runOf(shop, forced, "01-31")).toMatchObject({
    status: "degraded",
    caveats: [{ kind: "possible-duplicates" }],
  });
});

test("a date from before the record began is looked up in the table", async () => {
  const shop = await shopWith({ daily });
  await shop.dbt("build", "--vars", '{"day": "2026-01-02"}');
  await shop.night("2026-01-31");
  await backfill(shop, JANUARY);
  expect(await daysIn(shop, "daily")).toEqual(["01-01", "01-02", "01-03", "01-31"]);
});

test("where the table can't say, nothing is appended until its column is named", async () => {
  const select = `select day, id from ${ORDERS} where day between ${DAY} and ${DAY}`;
  const shop = await shopWith({ daily: `${incremental()} ${select}` });
  await shop.dbt("build", "--vars", '{"day": "2026-01-10"}');
  await shop.night("2026-01-31");
  const keys = { ...range("01-01"), select: "daily" };
  expect((await runOf(shop, await backfill(shop, keys), "01-01")).caveats).toMatchObject([
    { kind: "missing-dates", message: expect.stringContaining("meta.sunup.date_column") },
  ]);
  expect(await daysIn(shop, "daily")).toEqual(["01-10", "01-31"]);
  shop.edit({ models: { daily: `${incremental("meta={'sunup': {'date_column': 'day'} }")} ${select}` } });
  expect((await runOf(shop, await backfill(shop, keys), "01-01")).status).toBe("succeeded");
  expect(await daysIn(shop, "daily")).toEqual(["01-01", "01-10", "01-31"]);
});

test("overlapping backfills append each date once", async () => {
  const shop = await shopWith(THROUGH_TABLE);
  await shop.night("2026-01-31");
  const first = await shop.send({ command: "backfill", ...JANUARY });
  const second = await shop.send({ command: "backfill", ...JANUARY, ...range("01-02", "01-04") });
  for (const reply of [first, second]) expect((await shop.finished(reply)).status).toBe("succeeded");
  expect(await daysIn(shop, "daily")).toEqual(["01-01", "01-02", "01-03", "01-04", "01-31"]);
  expect(await valuesIn(shop, "staged")).toEqual(["01-31"]);
});

test.each([
  ["finished", false],
  ["failed", true],
])("the late half reads tonight's table after a backfill that %s during its wait", async (_how, fails) => {
  const late = "select value from {{ ref('staged') }}, {{ source('late', 'ads') }}";
  const shop = await shopWith(
    { ...THROUGH_TABLE, late },
    {
      project: {
        sources: {
          "raw.orders": { columns: "day date, placed_at timestamp, id int, value varchar" },
          "late.ads": { columns: "n int" },
        },
      },
      config: {
        late_sources: [
          { name: "ads", holds: "source:late.ads", ready_when: "select count(*) > 0 from late.ads" },
        ],
      },
    },
  );
  let reply;
  shop.at("10:00", async () => {
    if (fails) shop.fail("daily");
    reply = await shop.send({ command: "backfill", ...JANUARY, select: ["daily+", "staged+"] });
    await shop.platform.executions.finished(reply.execution);
  });
  shop.at("11:00", () => shop.load("late.ads", [{ n: 1 }]));
  const night = await shop.night("2026-01-31");
  expect((await shop.finished(reply)).status).toBe(fails ? "failed" : "succeeded");
  expect([await valuesIn(shop, "late"), await valuesIn(shop, "staged")]).toEqual([["01-31"], ["01-31"]]);
  if (!fails) expect(night).toMatchObject({ status: "succeeded", caveats: [] });
  expect(shop.built.filter((name) => name === "late")).toHaveLength(1);
});

test.each(["fail", "kill"])(
  "a backfill that is stopped by a %s leaves a caveat on what it has not restored",
  async (how) => {
    const jobs = [{ name: "hourly", cron: "0 * * * *", select: "report" }];
    const shop = await shopWith(THROUGH_TABLE, { config: { jobs, retry: { attempts: 1 } } });
    await shop.night("2026-01-31");
    shop[how]("daily", how === "kill" ? "before-commit" : {});
    expect((await backfill(shop, JANUARY)).status).toBe("failed");
    shop.cure();
    const caveat = { name: "staged", message: expect.stringContaining("stands at the past date 2026-01-01") };
    expect(await shop.status()).toMatchObject({ status: "degraded", caveats: [caveat] });
    expect(await shop.run({ job: "hourly" })).toMatchObject({ status: "degraded", caveats: [caveat] });
    expect(await valuesIn(shop, "report")).toEqual(["01-31"]);

    expect((await backfill(shop, JANUARY)).status).toBe("succeeded");
    expect(await daysIn(shop, "daily")).toEqual(["01-01", "01-02", "01-03", "01-31"]);
    expect(await valuesIn(shop, "staged")).toEqual(["01-31"]);
    expect(await shop.status()).toMatchObject({ status: "succeeded", caveats: [] });
    expect((await shop.run({ job: "hourly" })).status).toBe("succeeded");
  },
);

test.each([
  [["today"], "today holds the current state, and can't be backfilled: each build replaces the whole table"],
  [["daily", "cur"], "cur holds the current state, and can't be backfilled: its key has no date"],
])("%j is refused before anything is built", async (select, reason) => {
  const shop = await shopWith(MODELS);
  const run = await runOf(shop, await backfill(shop, { ...JANUARY, select }), "01-01");
  expect(run.reason).toContain(reason);
  expect(run.reason).toContain("meta.sunup.dated");
  expect(shop.built).toEqual([]);
});

test.each([
  [{ missing: true, from: "2026-01-01" }, "can't go with missing"],
  [{ select: "daily" }, "is required"],
])("the message %j is refused", async (keys, reason) => {
  await expect((await shopWith({ daily })).send({ command: "backfill", ...keys })).rejects.toThrow(reason);
});

test("--rebuild for an old date that never ran touches only that model and what is below it", async () => {
  const a = `select id, value from ${ORDERS} where day = ${DAY}`;
  const merged = `${incremental("unique_key='id'")} select * from {{ ref('a') }}`;
  const shop = await shopWith({ a, below: "select * from {{ ref('a') }}", merged, unrelated: a });
  await shop.night("2026-01-31");
  shop.built.length = 0;
  expect((await shop.run({ run_date: "2026-01-20", rebuild: "a" })).status).toBe("degraded");
  expect(shop.built).toEqual(["a", "below"]);
  expect((await shop.status()).status).toBe("degraded");
  expect(await shop.run()).toMatchObject({ status: "succeeded", caveats: [] });
  for (const table of ["a", "below", "merged", "unrelated"])
    expect(await valuesIn(shop, table)).toEqual(["01-31"]);
});
