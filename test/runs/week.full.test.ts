import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { isoTime } from "../../functions/ports/clock.ts";
import { lateSource, virtualPipeline } from "../support/virtual-pipeline.ts";

const HOUR_MS = 3_600_000;
const START = "2026-01-26T00:00:00.000Z";

/** Wakes sleepers strictly in order, each once all other work has come to rest. */
function orderedClock() {
  let nowMs = Date.parse(START);
  const sleepers = [];
  const sleep = (ms) => new Promise((wake) => sleepers.push({ atMs: nowMs + Math.ceil(ms), wake }));
  async function runUntil(done) {
    let isDone = false;
    const result = done.finally(() => (isDone = true));
    for (let quietTurns = 0; !isDone; await setImmediate()) {
      quietTurns = process.getActiveResourcesInfo().some((name) => /^(FSReq|CloseReq)/.test(name))
        ? 0
        : quietTurns + 1;
      const next = quietTurns > 3 && sleepers.sort((a, b) => a.atMs - b.atMs).shift();
      if (!next) continue;
      [nowMs, quietTurns] = [next.atMs, 0];
      next.wake();
    }
    return result;
  }
  return { nowMs: () => nowMs, sleep, runUntil };
}

test("in a week of nightly, hourly and weekly jobs, no dbt overlaps another and every tick is accounted for", async () => {
  // Loads every step's code, which would otherwise take hours of the ordered clock.
  await virtualPipeline({ config: { late_sources: [lateSource("p")] }, arrivals: { p: 30 } }).run();
  const clock = orderedClock();
  const jobs = [
    { name: "hourly", cron: "0 * * * *" },
    { name: "weekly", cron: "0 3 * * 0", full_refresh: true },
  ];
  const pipeline = virtualPipeline({
    clock,
    start: START,
    config: { jobs, late_sources: [lateSource("p")] },
  });
  const { dbt } = pipeline.platform;
  const seen = { atOnce: 0, mostAtOnce: 0, fullRefreshes: 0 };
  pipeline.platform.dbt = (workspace) => ({
    projectPath: "simulated",
    async run(command, io) {
      seen.mostAtOnce = Math.max(seen.mostAtOnce, ++seen.atOnce);
      if (command.kind === "build" && workspace.fullRefresh)
        await clock.sleep(2.5 * HOUR_MS).then(() => seen.fullRefreshes++);
      return dbt(workspace)
        .run(command, io)
        .finally(() => seen.atOnce--);
    },
  });

  const ticks = Array.from({ length: 7 * 24 }, (_, hour) => [
    { job: "hourly", hour },
    ...(hour % 24 === 9 ? [{ job: "nightly", hour }] : []),
    ...(hour === 6 * 24 + 3 ? [{ job: "weekly", hour }] : []),
  ]).flat();
  const fire = async ({ job, hour }) => {
    await clock.sleep(hour * HOUR_MS);
    // Each day's source lands at 12:30.
    if (job === "nightly") pipeline.arrivals.p = (hour + 3.5) * 60;
    await pipeline.run({ job }, { fromScheduler: true });
  };
  await clock.runUntil(Promise.all(ticks.map(fire)));

  const outcomes = [];
  for (const { job, hour } of ticks) {
    const at = isoTime(Date.parse(START) + hour * HOUR_MS);
    const events = await pipeline.events(at.slice(0, 10), job);
    const endings = events.filter(
      ({ scheduled_at, type }) => scheduled_at === at && ["run.finished", "tick.skipped"].includes(type),
    );
    outcomes.push(`${job} ${endings.map(({ status }) => status)}`);
  }
  const tally = Object.fromEntries(
    [...new Set(outcomes)].map((outcome) => [outcome, outcomes.filter((other) => other === outcome).length]),
  );
  // One hourly run waits behind the weekly refresh, and the ticks that find it still there are skipped.
  expect(Object.keys(tally).sort()).toEqual([
    "hourly degraded",
    "hourly skipped",
    "hourly succeeded",
    "nightly succeeded",
    "weekly succeeded",
  ]);
  expect(tally["hourly skipped"]).toBeLessThanOrEqual(2);
  // The hourly job reads the late source, so it has a caveat exactly while the night waits for that.
  const degradedHours = ticks
    .filter((_, index) => outcomes[index] === "hourly degraded")
    .map(({ hour }) => hour % 24);
  expect(degradedHours.filter((hour) => hour !== 9)).toEqual(Array(7).fill([10, 11, 12]).flat());
  expect(seen).toEqual({ atOnce: 0, mostAtOnce: 1, fullRefreshes: 1 });

  const night = await pipeline.status({ run_date: "2026-01-27" });
  const duringTheWait = await pipeline.status({ job: "hourly", scheduled_at: "2026-01-27T11:00:00.000Z" });
  expect([night.path, duringTheWait.ended_at < night.waits[0].settled_at]).toEqual([
    "partial_plus_projection",
    true,
  ]);
});
