import { expect, onTestFinished, test, vi } from "vitest";
import { readHistory } from "../../../functions/features/history/read.ts";
import { updateRun } from "../../../functions/runs/update.ts";
import { DEPLOY_RECORD_KEY, deployRecordFormat } from "../../../functions/store/deploy-record.ts";
import { writeDocument } from "../../../functions/store/documents.ts";
import { startSlack } from "../../stand-ins/slack.ts";
import { virtualNights } from "../../support/virtual-nights.ts";

async function watched(config = {}, options = {}) {
  const slack = await startSlack();
  onTestFinished(slack.stop);
  const pipeline = virtualNights({ ...options, config, env: slack.webhookEnv });
  /** Runs the watchdog, and gives its reply with what it posted. */
  async function watch() {
    const before = slack.messages.length;
    const { data, blocked, message } = await pipeline.send({ command: "watch" });
    return { ...data, blocked, message, posted: slack.messages.slice(before).map(({ shown }) => shown) };
  }
  return { ...pipeline, slack, watch };
}

test("a run that never started is reported once, and so is its start", async () => {
  const { watch, goTo, night, events } = await watched();
  await night(0, 0);
  await goTo(1, 5);
  expect(await watch()).toMatchObject({ posted: [], message: "All is well." });

  await goTo(1, 15);
  const both = await Promise.all([watch(), watch()]);
  expect(both.map(({ alerts }) => alerts[0].delivery).filter(Boolean)).toHaveLength(1);
  expect(both.flatMap(({ posted }) => posted)[0]).toMatch(
    /2026-02-01 never started.*09:00 UTC.*sunup run --date 2026-02-01/s,
  );
  expect(await watch()).toMatchObject({ posted: [], alerts: [{ kind: "never-started", delivery: null }] });

  await night(1, 0);
  expect((await watch()).posted).toEqual([expect.stringContaining("2026-02-01 has now started")]);
  expect(await watch()).toMatchObject({ posted: [], alerts: [] });
  expect((await events("2026-02-01")).filter(({ step }) => step === "watch").map(({ type }) => type)).toEqual(
    ["alert.raised", "alert.cleared"],
  );
});

test("no run is expected from before the deploy that made its schedule", async () => {
  const { watch, goTo, platform } = await watched({ cloud: { project: "acme-data" } });
  await writeDocument(platform.store, DEPLOY_RECORD_KEY, deployRecordFormat, {
    region: "us-central1",
    in_progress: null,
    resources: { "schedule sunup-run-nightly": { fingerprint: "f", since: "2026-01-31T12:00:00.000Z" } },
  });
  await goTo(0, 195);
  expect(await watch()).toMatchObject({ posted: [], message: "All is well." });
  await goTo(1, 15);
  expect((await watch()).posted).toEqual([expect.stringContaining("2026-02-01 never started")]);
});

test("an alert that Slack refused is tried again by the watchdog's next check", async () => {
  const { watch, goTo, slack } = await watched();
  await goTo(0, 15);
  slack.fail({ status: 403, body: "action_prohibited" });
  expect(await watch()).toMatchObject({
    blocked: true,
    problems: [expect.stringContaining("action_prohibited")],
  });
  slack.heal();
  expect((await watch()).posted).toHaveLength(1);
});

test("a frequent job that has stopped is reported once a day, and a scheduled time that it skips not at all", async () => {
  const jobs = [{ name: "hourly", cron: "0 * * * *", late_sources: ["projection"] }];
  const pipeline = await watched({ jobs });
  const hourly = async () =>
    (await pipeline.watch()).alerts.filter(({ job, delivery }) => job === "hourly" && delivery);
  pipeline.platform.commandFlags.push("--config", "my shop/sunup.yml");
  pipeline.arrivals.projection = 80;
  await pipeline.run({ job: "hourly" });
  expect(await hourly()).toEqual([]);
  await pipeline.goTo(0, 135);
  expect(await hourly()).toMatchObject([
    { command: "sunup run --at 2026-01-31T11:00:00.000Z --job hourly --config 'my shop/sunup.yml'" },
  ]);
  await pipeline.goTo(0, 195);
  expect(await hourly()).toEqual([]);
});

test("a night that will miss ready_by is reported hours ahead, once, and cleared when it recovers", async () => {
  const { watch, night } = await watched({ schedule: { ready_by: "14:00" } });
  await night(0, 360);
  await watch();
  const posts = [];
  const look = async () => posts.push((await watch()).posted);
  await night(1, 60, { 10: look, 30: look });
  await look();
  await look();
  expect(posts).toEqual([
    [
      expect.stringMatching(
        /2026-02-01 will probably be late: it is due by 14:00 UTC.*expected at 15:0\d.*waiting for projection/s,
      ),
    ],
    [],
    [expect.stringMatching(/2026-02-01 is ready.*10:06, 3h 53m before 14:00 UTC/s)],
    [],
  ]);
});

test("with no history, the deadline itself raises the alert, in the schedule's zone", async () => {
  const { watch, night } = await watched({
    schedule: { cron: "0 4 * * *", time_zone: "America/New_York", ready_by: "05:00" },
  });
  const posts = [];
  const look = async () => posts.push((await watch()).posted);
  await night(0, 80, { 50: look, 61: look });
  expect(posts).toEqual([[], [expect.stringContaining("is late: it was due by 05:00 EST")]]);
});

test("the watchdog keeps the estimate current through a long wait", async () => {
  const { watch, night, events } = await watched();
  await night(0, 20);
  await night(1, 100, { 90: watch });
  const { metadata, occurred_at } = (await events("2026-02-01")).findLast(
    ({ type, status }) => type === "estimate.changed" && status === "waiting",
  );
  expect(metadata.later_than_ever).toEqual(["projection"]);
  expect(metadata.earliest > occurred_at).toBe(true);
});

test("a run that died is closed once, but not one that may still live", async () => {
  const { watch, night, platform, services, context } = await watched();
  const reports = [];
  await night(0, 600, {
    10: async () => {
      const { liveness } = platform.executions;
      platform.executions.liveness = async () => "unknown";
      reports.push(await watch());
      platform.executions.liveness = liveness;
      await platform.executions.cancel((await context()).run.owner.execution);
    },
  });
  reports.push(await watch(), await watch());
  expect(reports.map(({ closed_runs }) => closed_runs)).toEqual([[], ["nightly/2026-01-31T0900Z"], []]);
  expect((await context()).run).toMatchObject({
    status: "failed",
    steps: { alert: { detail: expect.stringContaining("without reporting a result") } },
  });
  expect((await readHistory(services, "nightly", 1)).nights).toMatchObject([{ status: "failed" }]);
});

test("a dead run is closed also when its job has left the config", async () => {
  const { watch, send, platform, release, logs } = await watched({
    jobs: [{ name: "retired", cron: "0 9 * * *", late_sources: ["projection"] }],
  });
  const { execution } = await send({ job: "retired" });
  await vi.waitUntil(() => logs.some(({ step, event }) => step === "assess" && event === "waiting"), {
    timeout: 60_000,
    interval: 1,
  });
  await platform.executions.cancel(execution);
  await platform.executions.finished(execution);
  release.config.jobs = [];
  expect((await watch()).closed_runs).toEqual(["retired/2026-01-31T0900Z"]);
});

test("a job that outlived its run is stopped, and no other", async () => {
  const { watch, night, platform, services, context } = await watched();
  await night(0, 0);
  await updateRun(services, (await context()).ref, ({ claims }) => {
    claims.left = { step: "build", handle: "orphan" };
  });
  const living = new Set(["orphan", "manual"]);
  Object.assign(platform.jobs, {
    running: async () => [...living],
    liveness: async (handle) => (living.has(handle) ? "running" : "ended"),
    cancel: async (handle) => living.delete(handle),
  });
  expect([(await watch()).stopped_jobs, (await watch()).stopped_jobs, [...living]]).toEqual([
    ["orphan"],
    [],
    ["manual"],
  ]);
});

test("events that were never published are sent, and the history catches up", async () => {
  const { watch, night, platform, services, events } = await watched();
  const { publishEvents } = platform.bus;
  platform.bus.publishEvents = () => Promise.reject(new Error("Pub/Sub is down"));
  await night(0, 0);
  platform.bus.publishEvents = publishEvents;
  expect(await events()).toEqual([]);

  const { resent_events } = await watch();
  await platform.bus.drained();
  const sent = (await events()).slice(0, resent_events);
  expect(sent.map(({ sequence }) => sequence)).toEqual(sent.map((_, index) => index + 1));
  expect(sent.at(-1).type).toBe("run.finished");
  expect((await watch()).resent_events).toBe(0);
  expect((await readHistory(services, "nightly", 1)).nights).toHaveLength(1);
});

test("one job's damaged state doesn't hide another's trouble", async () => {
  const { watch, goTo, platform } = await watched({ jobs: [{ name: "hourly", cron: "0 * * * *" }] });
  await platform.store.write("jobs/nightly.json", "{");
  await goTo(0, 15);
  expect(await watch()).toMatchObject({
    blocked: true,
    problems: [expect.stringContaining("nightly.json is damaged")],
    alerts: [{ job: "hourly" }],
  });
});
