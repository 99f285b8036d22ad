import { expect, test } from "vitest";
import { DOWNSTREAM } from "../../functions/runner/claims.ts";
import { requestFor } from "../../functions/runs/request.ts";
import { ageCache } from "../integrations/metabase/support.ts";
import { CARDS_VIEWED, viewDashboards } from "../stand-ins/metabase/viewer.ts";
import { connectedNight } from "./connected-night.ts";

const send = { dashboard: 2 };
const EVERYTHING = { database: "Analytics", docs: { sync_timeout: "0" }, warm: { dashboards: [2, 7] }, send };
const FRESH_MAIL = { to: ["everyone@example.com"], dataVersions: Array(6).fill(2) };

async function nightWith(metabase, scenario = {}) {
  const night = await connectedNight({ config: { metabase }, scenario, via: "nothing" });
  await ageCache(night.metabase);
  return night;
}

test("after a night the mail and a viewer's first load are fresh, and all hits", async () => {
  const { run, metabase } = await nightWith(EVERYTHING);
  const view = await run();
  expect(view.status).toBe("succeeded");
  expect(view.step["metabase-docs"].detail).toMatch(
    /^Copied the docs of 1 of 8 tables to Analytics\. Metabase has not seen/,
  );
  expect(view.step["send-dashboard"].detail).toBe("Sent Revenue (2) to 1 recipient.");
  expect(metabase.mails).toEqual([FRESH_MAIL]);
  expect(await viewDashboards(metabase)).toEqual(Array(CARDS_VIEWED).fill("hit"));
});

test("sending one dashboard doesn't cool another that shares a card with it", async () => {
  const { run, metabase } = await nightWith({ warm: { dashboards: [7] }, send });
  await run();
  expect(metabase.mails).toEqual([FRESH_MAIL]);
  expect(metabase.requests.map(({ line }) => line).join()).not.toMatch(/\/query.*invalidate/);
});

test("with no warming the mail is held until its cache is invalidated, and is then sent once", async () => {
  const { run, rerun, metabase } = await nightWith({ send });
  metabase.fail({ status: 403, body: "No rights" }, { on: "invalidate" });
  const view = await run();
  expect([view.status, metabase.mails]).toEqual(["degraded", []]);
  expect(view.step["send-dashboard"].detail).toMatch(/^The mail is held.*Metabase answered 403/);
  expect(view.step["warm-caches"]).toMatchObject({ status: "skipped", detail: "metabase.warm is not set" });
  metabase.heal();
  metabase.fail({ status: 400, body: "Refused" }, { on: "pulse/test", times: 1 });
  expect((await rerun("send-dashboard")).status).toBe("degraded");
  expect((await rerun("send-dashboard")).status).toBe("succeeded");
  expect((await rerun("send-dashboard")).step["send-dashboard"].detail).toContain("already sent");
  await run({ rebuild: ["orders"] });
  expect(metabase.mails).toEqual([FRESH_MAIL]);
});

test("a send whose answer is lost is reported, and neither a republish nor a rerun repeats it", async () => {
  const { run, rerun, metabase } = await nightWith({ send });
  metabase.fail("drop", { on: "pulse/test", times: 1 });
  const doubt = expect.stringContaining("may have been sent");
  expect((await run()).step["send-dashboard"]).toMatchObject({ status: "failed", detail: doubt });
  expect((await run()).step["send-dashboard"]).toMatchObject({ status: "warning", detail: doubt });
  await rerun("send-dashboard");
  expect(metabase.mails).toHaveLength(1);
});

test("the open-source edition sends, with a note", async () => {
  const { run, metabase } = await nightWith({ send });
  metabase.content.edition = "open-source";
  expect((await run()).step["send-dashboard"]).toMatchObject({
    status: "succeeded",
    detail: expect.stringContaining("may be cached"),
  });
  expect(metabase.mails).toHaveLength(1);
});

test("after a manual dbt run, the open-source edition's results from the night count as stale", async () => {
  const { run, metabase, platform, context, status } = await nightWith({ warm: { dashboards: [2, 7] } });
  await run();
  metabase.content.edition = "open-source";
  await ageCache(metabase);
  const origin = { by: "ann", publishedAt: new Date().toISOString(), fromScheduler: false };
  const request = { ...requestFor((await context()).run, origin), step: DOWNSTREAM };
  await platform.executions.finished(await platform.executions.start(request));
  await platform.bus.drained();
  expect((await status()).step["warm-caches"]).toMatchObject({
    status: "warning",
    detail: expect.stringMatching(/^Warmed 3 of 8 cards/),
  });
  expect((await viewDashboards(metabase)).filter((answer) => answer === "hit")).toHaveLength(3);
});

test("a failed run and a simulation leave Metabase alone, and a dry run only reads", async () => {
  const { run, metabase, scenario, env } = await nightWith(EVERYTHING, { failures: [{ model: "orders" }] });
  expect((await run()).status).toBe("failed");
  expect((await run({ mode: "simulate" })).status).toBe("succeeded");
  expect(metabase.requests).toEqual([]);
  scenario.failures.length = 0;
  const { step } = await run({ mode: "dry-run" });
  expect(step["metabase-docs"].would).toEqual(["copy dbt's docs to Analytics in Metabase"]);
  expect(step["warm-caches"].detail).toContain("Revenue (2): would warm 6 cards.");
  expect(step["send-dashboard"].would).toContain("send Revenue (2) to 1 recipient");
  expect(metabase.received(/^(POST|PUT)/)).toEqual([]);
  env.METABASE_API_KEY = "mb_wrong";
  const wrong = await run({ mode: "dry-run" });
  for (const name of ["metabase-docs", "warm-caches", "send-dashboard"])
    expect(wrong.step[name].detail).toContain("Check $METABASE_API_KEY");
});
