import { expect, test } from "vitest";
import { futureRunNotices } from "../../functions/runs/future-runs.ts";
import { latestTickMs, nextTickMs, resolveTick } from "../../functions/runs/ticks.ts";
import { modelPipeline } from "../support/model-dbt/pipeline.ts";

const project = { models: { stamp: "select '{{ env_var('SUNUP_SCHEDULED_AT') }}' as scheduled" } };
const SCHEDULER = { fromScheduler: true };

test.each([
  ["later", { cron: "0 10 * * *" }, "10:00"],
  ["later, before its new time", { cron: "0 10 * * *" }, "09:30"],
  ["earlier", { cron: "0 8 * * *" }, "09:30"],
  ["to a zone in the west", { cron: "0 9 * * *", time_zone: "America/New_York" }, "14:00"],
  [
    "to a zone that is still on the day before",
    { cron: "0 23 * * *", time_zone: "Pacific/Pago_Pago" },
    "10:00",
  ],
])("a schedule that is moved %s builds no date again, and misses no run", async (_how, schedule, time) => {
  const shop = await modelPipeline({ project });
  await shop.night("2026-01-31");
  shop.configure({ schedule });
  await shop.goTo(time);
  expect((await shop.run({}, SCHEDULER)).ending.outcome).toBe("nothing");
  await shop.run();
  expect((await shop.run({ run_date: "2026-01-31" })).ending.outcome).toBe("nothing");
  await shop.goTo("15:00");
  expect((await shop.send({ command: "watch" })).message).toBe("All is well.");
  expect(shop.built).toEqual(["stamp"]);
  await shop.goTo("2026-02-02T15:00");
  expect((await shop.run({}, SCHEDULER)).status).toBe("succeeded");
  expect(shop.built).toEqual(["stamp", "stamp"]);
});

test.each([{}, { scheduled_at: "2026-01-31T09:00:00Z" }])(
  "a failed run resumes after the move: %o",
  async (named) => {
    const shop = await modelPipeline({ project });
    shop.fail("stamp");
    await shop.night("2026-01-31");
    shop.cure();
    shop.configure({ schedule: { cron: "0 10 * * *" } });
    await shop.goTo("11:00");
    expect(await shop.run(named)).toMatchObject({
      status: "succeeded",
      scheduled_at: "2026-01-31T09:00:00.000Z",
    });
  },
);

test("an hourly job runs at each time, but an earlier time never overwrites a later one", async () => {
  const shop = await modelPipeline({ project, config: { jobs: [{ name: "hourly", cron: "0 * * * *" }] } });
  await shop.goTo("16:00");
  const at = (hour) => shop.run({ job: "hourly", scheduled_at: `2026-01-31T${hour}:00:00Z` });
  await at("15");
  expect((await at("05")).ending).toMatchObject({
    outcome: "refused",
    message: expect.stringContaining("older than 2026-01-31T15:00:00.000Z"),
  });
  expect(await shop.rows("stamp")).toEqual([{ scheduled: "2026-01-31T15:00:00.000Z" }]);
  await shop.run({ job: "hourly" }, SCHEDULER);
  expect(await shop.rows("stamp")).toEqual([{ scheduled: "2026-01-31T16:00:00.000Z" }]);
});

test("a run under a clock that is 30 days fast is reported, and blocks no night, not even its own", async () => {
  const shop = await modelPipeline({ project });
  await shop.night("2026-01-31");
  const { nowMs } = shop.clock;
  shop.clock.nowMs = () => nowMs() + 30 * 86_400_000;
  expect((await shop.run()).run_date).toBe("2026-03-02");
  shop.clock.nowMs = nowMs;

  expect((await shop.status()).run_date).toBe("2026-01-31");
  expect(await futureRunNotices(shop.services, "nightly")).toEqual([
    expect.stringContaining("nightly/2026-03-02T0900Z"),
  ]);
  expect((await shop.run({ run_date: "2026-01-30" })).ending.outcome).toBe("refused");
  expect(await shop.night("2026-02-01")).toMatchObject({ status: "succeeded", run_date: "2026-02-01" });
  await shop.goTo("2026-02-02T10:00");
  expect((await shop.send({ command: "watch" })).message).toMatch(
    /2026-02-02 never started.*time that has not come/s,
  );

  await shop.goTo("2026-03-02T09:30");
  expect((await shop.send({ command: "watch" })).message).toMatch(/2026-03-02 never started/);
  shop.built.length = 0;
  expect((await shop.run({}, SCHEDULER)).status).toBe("succeeded");
  await shop.run();
  expect(shop.built).toEqual(["stamp"]);
});

test.each([
  ["2026-03-28", "2026-03-29T00:59:00.000Z", "2026-03-29T01:30Z"],
  ["2026-10-24", "2026-10-25T00:30:00.000Z", "2026-10-25T01:30Z"],
])("23:30 in Nuuk has one run on %s, when the clocks skip or repeat it", (run_date, scheduled_at, later) => {
  const nuuk = { cron: "30 23 * * *", time_zone: "America/Nuuk" };
  const ms = Date.parse(scheduled_at);
  expect(resolveTick(nuuk, {}, Date.parse(later))).toEqual({ run_date, scheduled_at });
  expect(resolveTick(nuuk, { run_date }, Date.parse("2027-01-01"))).toEqual({ run_date, scheduled_at });
  expect(nextTickMs(nuuk, latestTickMs(nuuk, ms - 1000))).toBe(ms);
  expect(nextTickMs(nuuk, ms) - ms).toBeGreaterThan(23 * 3_600_000);
});
