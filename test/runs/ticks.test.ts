import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  isOnlyTickOfDate,
  latestTickMs,
  nextTickMs,
  readyByOf,
  resolveTick,
} from "../../functions/runs/ticks.ts";

const schedule = (cron, time_zone, ready_by?) => ({ cron, time_zone, ready_by });
const iso = (text) => new Date(text).toISOString();
const NEW_YORK = "America/New_York";

// In 2026 New York skips 02:00 to 03:00 on 8 March, and has 01:00 to 02:00 twice on 1 November.
describe("the run date", () => {
  test.each([
    ["0 9 * * *", "UTC", "2026-01-31T09:00Z", "2026-01-31T09:00Z", "2026-01-31"],
    ["0 9 * * *", "UTC", "2026-01-31T08:59:59.999Z", "2026-01-30T09:00Z", "2026-01-30"],
    ["0 22 * * *", "America/Los_Angeles", "2026-02-01T06:00:02Z", "2026-02-01T06:00Z", "2026-01-31"],
    ["0 1 * * *", "Pacific/Auckland", "2026-01-31T12:00:02Z", "2026-01-31T12:00Z", "2026-02-01"],
    ["0 0 * * *", "Asia/Kathmandu", "2025-12-31T18:15Z", "2025-12-31T18:15Z", "2026-01-01"],
    ["0 23 * * *", NEW_YORK, "2026-03-08T04:30Z", "2026-03-08T04:00Z", "2026-03-07"],
    ["0 23 * * *", NEW_YORK, "2026-03-09T03:30Z", "2026-03-09T03:00Z", "2026-03-08"],
    ["0 23 * * *", NEW_YORK, "2026-11-02T03:30Z", "2026-11-01T03:00Z", "2026-10-31"],
    ["0 23 * * *", NEW_YORK, "2026-11-02T04:00Z", "2026-11-02T04:00Z", "2026-11-01"],
    ["30 2 * * *", NEW_YORK, "2026-03-08T12:00Z", "2026-03-08T07:00Z", "2026-03-08"],
    ["30 1 * * *", NEW_YORK, "2026-11-01T05:30Z", "2026-11-01T05:30Z", "2026-11-01"],
    ["30 1 * * *", NEW_YORK, "2026-11-01T06:15Z", "2026-11-01T05:30Z", "2026-11-01"],
    ["30 1 * * *", NEW_YORK, "2026-11-01T06:30:02Z", "2026-11-01T05:30Z", "2026-11-01"],
  ])("%s in %s, at %s, is the tick %s of %s", (cron, zone, now, tick, run_date) => {
    expect(resolveTick(schedule(cron, zone), {}, Date.parse(now))).toEqual({
      scheduled_at: iso(tick),
      run_date,
    });
  });

  const changes = [
    [NEW_YORK, "2026-03-08"],
    [NEW_YORK, "2026-11-01"],
    ["Europe/Berlin", "2026-03-29"],
    ["Europe/Berlin", "2026-10-25"],
    // By half an hour, and at midnight.
    ["Australia/Lord_Howe", "2026-04-05"],
    ["Australia/Lord_Howe", "2026-10-04"],
    ["America/Santiago", "2026-04-04"],
    ["America/Santiago", "2026-09-06"],
  ];

  test.each(changes)("in %s, %s has exactly one night, whatever its hour", (zone, run_date) => {
    for (const cron of ["0 0", "30 1", "15 2", "0 3", "30 23"]) {
      const daily = schedule(`${cron} * * *`, zone);
      const tick = resolveTick(daily, { run_date }, Date.parse("2027-01-01"));
      expect([cron, tick.run_date, isOnlyTickOfDate(daily, tick)]).toEqual([cron, run_date, true]);
    }
  });

  test("around a change, every moment up to the next tick belongs to the same tick", () => {
    const crons = fc.constantFrom("0 0 * * *", "30 1 * * *", "15 2 * * *", "0 * * * *", "*/20 * * * *");
    const minutes = fc.integer({ min: -15 * 60, max: 30 * 60 });
    fc.assert(
      fc.property(fc.constantFrom(...changes), crons, minutes, ([zone, date], cron, minute) => {
        const [own, nowMs] = [schedule(cron, zone), Date.parse(date) + minute * 60_000];
        const tickMs = latestTickMs(own, nowMs);
        expect(tickMs).toBeLessThanOrEqual(nowMs);
        expect(nextTickMs(own, tickMs)).toBeGreaterThan(nowMs);
        expect(latestTickMs(own, tickMs)).toBe(tickMs);
      }),
      { seed: 1, numRuns: 60 },
    );
  });

  test("an hourly job has a tick in each of the repeated hours", () => {
    const hourly = schedule("0 * * * *", NEW_YORK);
    for (const tick of ["04:00", "05:00", "06:00", "07:00"].map((time) =>
      Date.parse(`2026-11-01T${time}Z`),
    )) {
      expect(new Date(latestTickMs(hourly, tick + 2000))).toEqual(new Date(tick));
    }
  });

  test("a date that is not due yet is refused with the latest tick", () => {
    expect(() =>
      resolveTick(
        schedule("0 9 * * *", NEW_YORK),
        { run_date: "2026-03-08" },
        Date.parse("2026-03-08T12:59Z"),
      ),
    ).toThrow(/not due yet.*2026-03-07T14:00/);
  });
});

describe("ready_by", () => {
  test.each([
    ["UTC", "2026-01-31T09:00Z", "14:00", "2026-01-31T14:00Z"],
    ["UTC", "2026-01-31T22:00Z", "06:00", "2026-02-01T06:00Z"],
    ["UTC", "2026-01-31T09:00Z", "09:00", "2026-02-01T09:00Z"],
    ["Pacific/Auckland", "2026-01-31T12:00Z", "07:00", "2026-01-31T18:00Z"],
    // From 22:00 to 06:00 is seven hours in March, and nine in November.
    [NEW_YORK, "2026-03-08T03:00Z", "06:00", "2026-03-08T10:00Z"],
    [NEW_YORK, "2026-11-01T02:00Z", "06:00", "2026-11-01T11:00Z"],
    [NEW_YORK, "2026-03-08T05:00Z", "02:30", "2026-03-08T07:30Z"],
    [NEW_YORK, "2026-11-01T04:00Z", "01:30", "2026-11-01T05:30Z"],
    [NEW_YORK, "2026-11-01T05:45Z", "01:30", "2026-11-01T06:30Z"],
  ])("in %s, after the tick %s, %s is %s", (zone, tick, readyBy, expected) => {
    expect(readyByOf(schedule("0 0 * * *", zone, readyBy), iso(tick))).toBe(iso(expected));
  });

  test("is null where the schedule has none", () => {
    expect(readyByOf(schedule("0 9 * * *", "UTC"), iso("2026-01-31T09:00Z"))).toBeNull();
  });
});
