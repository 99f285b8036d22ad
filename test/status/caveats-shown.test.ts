import { expect, test } from "vitest";
import { historyLines } from "../../cli/commands/print/history.ts";
import { runLines } from "../../cli/commands/print/run.ts";
import { readHistory } from "../../functions/features/history/read.ts";
import { reportFor } from "../../functions/features/reports/save.ts";
import { lateAlert } from "../../functions/features/watch/detect.ts";
import { heartbeatNotice, recoveryNotice, summaryNotice } from "../../functions/notify/run-notices.ts";
import { recordKey } from "../../functions/runs/keys.ts";
import { summaryKey } from "../../functions/runs/ready-time.ts";
import { caveatsCard } from "../../functions/site/parts/caveats.ts";
import { headline as siteHeadline } from "../../functions/site/parts/headline.ts";
import { headline } from "../../functions/status/notices.ts";
import { ADS, HOURLY, STALE, shopWith } from "../runs/caveats/shop.ts";

const DATE = "2026-01-31";
const SAYS_READY = /(?<!not )\bready\b/i;
const statesOf = ({ exposures }) => Object.fromEntries(exposures.map(({ name, state }) => [name, state]));
const historyOf = (shop) => readHistory(shop.services, "nightly", 5);
const lastEvent = async (shop, type) => (await shop.events(DATE)).findLast((event) => event.type === type);

test("a stale source is named everywhere, with its age and dashboards, and nothing says ready", async () => {
  const shop = await shopWith({ loaded: STALE, config: { schedule: { ready_by: "10:00" } } });
  const view = await shop.night(DATE);
  const nowMs = Date.parse(`${DATE}T11:00Z`);
  expect(headline(view)).toBe("Data is not ready: raw.orders is stale (90d old) (2026-01-31).");
  expect(view.ready_at).toBeNull();
  expect(statesOf(view)).toEqual({ sales: "not-ready", marketing: "ready" });

  const summary = summaryNotice(view, { nowMs, hasRecovered: false, rerunCommand: String });
  const inFull = [runLines(view, nowMs).join("\n"), JSON.stringify(summary), String(await caveatsCard(view))];
  for (const text of inFull)
    expect(text).toMatch(
      /raw\.orders is stale: loaded 90d ago\. It reaches the dashboard sales.*sunup run.*sunup ack source\./s,
    );
  const notices = [summary, heartbeatNotice(view), recoveryNotice(view)];
  expect(notices.map(({ severity }) => severity)).toEqual(Array(3).fill("degraded"));
  const [hero, alert] = [String(await siteHeadline(view, nowMs, "")), lateAlert(view, nowMs)];
  expect(hero).toContain("hero warn");
  expect(alert).toMatchObject({ state: "raised" });
  for (const text of [...inFull, JSON.stringify([notices, alert]), hero]) {
    expect(text).toContain("raw.orders is stale");
    expect(text).not.toMatch(SAYS_READY);
  }

  expect((await lastEvent(shop, "run.finished")).metadata).toMatchObject({
    ready_at: null,
    caveat_count: 1,
    caveats: [
      {
        kind: "stale-source",
        age_seconds: expect.closeTo(90 * 86_400, -3),
        exposures: [expect.stringMatching(/\.sales$/)],
      },
    ],
  });
  expect(historyLines(await historyOf(shop), "UTC").join("\n")).toMatch(/Not ready:\n.*raw\.orders is stale/);
  expect(JSON.stringify(await reportFor(await shop.context()))).toContain("It reaches the dashboard sales");
});

test("an acknowledged caveat is ready from the acknowledgement, and is listed but not posted", async () => {
  const shop = await shopWith({ loaded: STALE });
  await shop.night(DATE);
  await shop.goTo(`${DATE}T11:00`);
  await shop.send({ command: "ack", node: "raw.orders", reason: "retired", until: "2026-02-03" });
  await shop.goTo(`${DATE}T11:30`);
  const view = await shop.status();
  expect(view).toMatchObject({ status: "succeeded", ready_at: expect.stringContaining("T11:00") });
  expect((await historyOf(shop)).nights).toMatchObject([{ ready_at: view.ready_at, not_ready: null }]);
  expect((await lastEvent(shop, "run.changed")).metadata.ready_at).toBe(view.ready_at);
  expect(runLines(view, 0).join("\n")).toMatch(
    /Acknowledged: raw\.orders is stale.*until 2026-02-03: retired/,
  );
  expect(
    JSON.stringify(summaryNotice(view, { nowMs: 0, hasRecovered: false, rerunCommand: String })),
  ).not.toContain("It reaches");

  await shop.send({ command: "ack", node: "raw.orders", off: true });
  await shop.goTo(`${DATE}T12:00`);
  expect(await shop.status()).toMatchObject({ status: "degraded", ready_at: null });
  expect((await historyOf(shop)).nights).toMatchObject([{ ready_at: null }]);
});

/** Takes out what release 0.1.0 didn't store, whose history had the first end with data. */
async function asReleased(shop, firstEnd) {
  const { store } = shop.services;
  const run = await shop.status();
  const rewrite = async (key, change) =>
    store.write(key, JSON.stringify(change(JSON.parse((await store.read(key)).text))));
  await rewrite(recordKey(run), ({ ready_at: _, ...rest }) => rest);
  await rewrite(summaryKey(run), ({ caveat_count: _, ...rest }) => ({
    ...rest,
    ready_at: firstEnd,
    arrivals: [{ name: "ads", arrived_at: null }],
  }));
}

test.each(["this release", "0.1.0"])(
  "a source that %s gave up is ready when a resume builds it, and stays so",
  async (release) => {
    const shop = await shopWith({ config: { late_sources: [{ ...ADS, on_give_up: "publish" }] } });
    const readyTimes = async () => [
      (await shop.status()).ready_at,
      (await historyOf(shop)).nights[0].ready_at,
    ];
    const night = await shop.night(DATE);
    if (release === "0.1.0") await asReleased(shop, night.ended_at);
    expect(headline(night)).toBe(
      "Data is not ready: raw.ads has not arrived; it was built without ads (2026-01-31).",
    );
    expect(statesOf(night)).toEqual({ sales: "ready", marketing: "blocked" });
    expect(await readyTimes()).toEqual([null, null]);

    await shop.load("raw.ads", [{ spend: 1 }]);
    await shop.goTo(`${DATE}T18:00`);
    const resumed = await shop.run();
    const expected = [resumed.ended_at, resumed.ended_at];
    expect(headline(resumed)).toBe("Data is ready, with ads (2026-01-31).");
    expect(await readyTimes()).toEqual(expected);

    await shop.goTo(`${DATE}T19:00`);
    shop.fail("orders");
    expect(await shop.run({ rebuild: ["orders"] })).toMatchObject({ status: "failed", ready_at: null });
    shop.cure();
    await shop.goTo(`${DATE}T20:00`);
    await shop.run();
    await shop.goTo(`${DATE}T21:00`);
    await shop.run({ command: "rerun", step: "summary" });
    expect(await readyTimes()).toEqual(expected);
  },
);

test("a share is stated from a sentinel's counts, and never from a wait's words", async () => {
  const { ready_when: _, ...ads } = ADS;
  const landed = { table: "raw.keys", date_column: "day", key: "id" };
  const sentinel = { table: "raw.runs", date_column: "day", count_column: "n", landed };
  const shop = await shopWith({ config: { late_sources: [{ ...ads, sentinel, on_give_up: "build" }] } });
  await shop.sql(`create table raw.runs as select date '${DATE}' as day, 1000 as n;
    create table raw.keys as select date '${DATE}' as day, range as id from range(999)`);
  const view = await shop.night(DATE);
  expect(view.waits[0].counts).toEqual({ landed: 999, promised: 1000 });
  expect(headline(view)).toContain("it was built with 99% of ads");
  expect(headline({ ...view, waits: [{ ...view.waits[0], counts: undefined }] })).toContain(
    "with what had landed of ads",
  );
});

test("a dashboard is not ready outside the job's selection, or below what another job left failed", async () => {
  const exposures = { sales: ["revenue"], feed: ["export"], both: ["revenue", "export"] };
  const shop = await shopWith({ config: { jobs: [HOURLY] }, project: { exposures } });
  expect(statesOf(await shop.night(DATE))).toEqual({
    sales: "ready",
    feed: "not-in-run",
    both: "not-in-run",
  });
  shop.fail("orders");
  await shop.night("2026-02-01");
  await shop.goTo("2026-02-01T10:00");
  expect(statesOf(await shop.run({ job: "hourly" }))).toEqual({
    sales: "not-in-run",
    feed: "blocked",
    both: "blocked",
  });
});

test("a step is told the caveats, and when it blocks and fails, no dashboard is ready", async () => {
  const run = `case "$SUNUP_CAVEAT_COUNT $SUNUP_CAVEATS" in '1 [{"kind":"stale-source"'*) exit 7;; esac`;
  const steps = [{ name: "reconcile", when: "after-build", blocking: true, run }];
  const view = await (await shopWith({ loaded: STALE, config: { steps } })).night(DATE);
  expect(view.steps.find(({ name }) => name === "reconcile").detail).toContain("7");
  expect(view.exposures.find(({ name }) => name === "marketing")).toMatchObject({
    state: "not-ready",
    reason: "Not ready: the step reconcile failed",
  });
});
