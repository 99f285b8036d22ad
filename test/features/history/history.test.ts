import { rmSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { historyLines } from "../../../cli/commands/print/history.ts";
import { runLines } from "../../../cli/commands/print/run.ts";
import { readHistory } from "../../../functions/features/history/read.ts";
import { slowerModels } from "../../../functions/features/history/slower.ts";
import { onEvent } from "../../../functions/subscribers/history.ts";
import { startSlack } from "../../stand-ins/slack.ts";
import { MINUTE, virtualNights } from "../../support/virtual-nights.ts";

const timingHistoryOf = async ({ platform }) => (await platform.store.read("experience/nightly.json"))?.text;
const estimatesOf = async (pipeline, date) =>
  (await pipeline.events(date)).filter(({ type }) => type === "estimate.changed");

test("the first night has no estimate, and the next has one that comes true", async () => {
  const pipeline = virtualNights({ config: { schedule: { time_zone: "Asia/Tokyo", cron: "0 18 * * *" } } });
  await pipeline.night(0, 60, { 20: async () => expect((await pipeline.status()).estimate).toBeNull() });
  let [view, lines] = [];
  await pipeline.night(1, 60, {
    20: async () => {
      view = await pipeline.status();
      lines = runLines(view, pipeline.clock.nowMs());
    },
  });

  const ended = await pipeline.status();
  expect(view).toMatchObject({ status: "waiting", waits_for: ["projection"], percent_done: 71 });
  expect(Math.abs(Date.parse(view.estimate.ready_at) - Date.parse(ended.ended_at))).toBeLessThan(MINUTE);
  expect(lines).toContainEqual(
    expect.stringMatching(/^Expected in 4\dm.*, at 19:0\d GMT\+9 \(between 18:\d\d and 19:\d\d\)\.$/),
  );
  expect(ended).toMatchObject({ estimate: null, percent_done: 100 });

  const events = await estimatesOf(pipeline, "2026-02-01");
  expect(events.find(({ status }) => status === "waiting").metadata).toMatchObject({
    waits_for: ["projection"],
    percent_done: 71,
    ready_at: expect.stringMatching(/^2026-02-01T10:0/),
  });
  expect(events.length).toBeLessThan(10);

  const history = await readHistory(pipeline.services, "nightly", 14);
  expect(history.nights).toMatchObject([
    {
      run_date: "2026-02-01",
      path: "partial_plus_projection",
      ready_at: ended.ended_at,
      wait_seconds: expect.closeTo(60 * 60, -2),
      build_seconds: expect.closeTo(7 * 60, -1),
      dollars: null,
      estimate_at_start: { error_seconds: expect.closeTo(0, -2), in_range: true },
      estimate_after_arrival: { error_seconds: expect.closeTo(0, -2) },
      critical_path: {
        after: "projection",
        nodes: [{ name: "late_projection", seconds: 60 }, { name: "report" }],
      },
    },
    { run_date: "2026-01-31", estimate_at_start: null },
  ]);
  const text = historyLines(history, "Asia/Tokyo").join("\n");
  expect(text).toMatch(/^2026-02-01 18:00 +succeeded +19:06 +59m 59s +7m/m);
  expect(text).toContain(
    "Critical path of 2026-02-01, from the arrival of projection:\n  late_projection  1m",
  );
});

test("the heartbeat is updated in place, and ends on the outcome", async () => {
  const slack = await startSlack();
  onTestFinished(slack.stop);
  const pipeline = virtualNights({ config: { slack: { channel: "#data" } }, env: slack.botEnv });
  await pipeline.night(0, 30);
  const first = slack.messages.length;
  const shown = [];
  const look = async () => {
    await pipeline.send({ command: "watch" });
    shown.push(slack.messages[first].shown);
  };
  await pipeline.night(1, 100, { 10: look, 80: look });
  expect([...shown, slack.messages[first].shown]).toEqual([
    expect.stringMatching(/waiting for projection.*Expected at 09:3\d UTC/s),
    expect.stringMatching(/Expected at 1\d:\d\d UTC.*projection is later than ever before/s),
    expect.stringMatching(/is ready.*2026-02-01/),
  ]);
  expect(slack.messages).toHaveLength(2 * first);
});

test("events that come again, and backwards, give the same history", async () => {
  const pipeline = virtualNights();
  const { platform, services } = pipeline;
  for (const day of [0, 1]) await pipeline.night(day, 20 + 10 * day);
  const before = [await timingHistoryOf(pipeline), await readHistory(services, "nightly", 14)];
  const events = [...(await pipeline.events("2026-01-31")), ...(await pipeline.events("2026-02-01"))];

  for (const event of events.toReversed()) await onEvent(platform, event);
  expect([await timingHistoryOf(pipeline), await readHistory(services, "nightly", 14)]).toEqual(before);

  // Now as if nothing had been delivered yet, with the later night first and everything at once.
  const keys = await platform.store.list("runs/");
  for (const key of [
    "experience/nightly.json",
    ...keys.filter((one) => /(night|durations)\.json$/.test(one)),
  ]) {
    rmSync(platform.store.locate(key));
  }
  const some = events.filter(({ type }) => type.startsWith("run.")).toReversed();
  await Promise.all(some.map((event) => onEvent(platform, event)));
  expect(await readHistory(services, "nightly", 14)).toEqual(before[1]);
  const { arrivals, node_seconds } = JSON.parse(before[0]);
  expect(JSON.parse(await timingHistoryOf(pipeline))).toMatchObject({ arrivals, node_seconds });
});

test("failed nights, simulations, backfills, reruns and other jobs teach the nightly job nothing", async () => {
  const pipeline = virtualNights({ config: { jobs: [{ name: "hourly", cron: "0 * * * *" }] } });
  await pipeline.night(0, 0);
  const learned = await timingHistoryOf(pipeline);
  const { ended_at } = await pipeline.status();

  await pipeline.goTo(0, 120);
  await pipeline.run({ command: "rerun", step: "docs" });
  await pipeline.run({ mode: "simulate" });
  await pipeline.run({ command: "backfill", from: "2026-01-01", to: "2026-01-01", select: "orders" });
  await pipeline.run({ job: "hourly" });
  pipeline.scenario.failures.push({ model: "orders", error: "Syntax error", kills_dbt: false });
  await pipeline.night(1, 0);

  expect(await timingHistoryOf(pipeline)).toBe(learned);
  expect((await readHistory(pipeline.services, "nightly", 14)).nights).toMatchObject([
    { status: "failed", ready_at: null },
    { status: "succeeded", attempt: 2, ready_at: ended_at },
  ]);
  expect((await readHistory(pipeline.services, "hourly", 14)).nights).toHaveLength(1);

  // Its resume shows how long models take, but not when the source came.
  pipeline.scenario.failures.length = 0;
  await pipeline.goTo(1, 300);
  await pipeline.run();
  const { arrivals, timings } = JSON.parse(await timingHistoryOf(pipeline));
  expect([arrivals.length, timings.length]).toEqual([1, 2]);
  expect(timings[1].planning_seconds + timings[1].lead_seconds[0]).toBeLessThan(60);
});

test("damaged experience costs the estimate, and not the night", async () => {
  const pipeline = virtualNights();
  await pipeline.platform.store.write("experience/nightly.json", "{");
  const ending = await pipeline.night(0, 20, {
    10: async () => expect((await pipeline.status()).estimate).toBeNull(),
  });
  expect(ending.status).toBe("succeeded");
  expect(await timingHistoryOf(pipeline)).toBe("{");
  expect(pipeline.logs.map(({ message }) => message)).toContainEqual(
    expect.stringMatching(/no estimate.*nightly\.json is damaged/),
  );
});

test("a model is slower when most of its last three nights were, by half and by a second", () => {
  const series = {
    "model.shop.slower": [10, 11, 10, 30, 31, 29],
    "model.shop.one_bad_night": [10, 11, 10, 10, 10, 300],
    "model.shop.tiny": [0.1, 0.1, 0.1, 0.5, 0.5, 0.5],
    "model.shop.new": [undefined, undefined, undefined, 50, 50, 50],
  };
  const nights = [0, 1, 2, 3, 4, 5].map((night) =>
    Object.fromEntries(Object.entries(series).map(([id, seconds]) => [id, seconds[night]])),
  );
  expect(slowerModels(nights)).toEqual([
    { unique_id: "model.shop.slower", name: "slower", seconds: 30, was_seconds: 10 },
  ]);
});
