import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Graph } from "../../functions/dbt/graph.ts";
import { linkTasks, schedule } from "../../functions/estimate/schedule.ts";
import { emptyTimingHistory } from "../../functions/estimate/timing-history.ts";
import { replay, score } from "../../scripts/bench/estimate/replay.ts";
import { days, forecastAt, graphOf, MINUTE, night, tickOf } from "./support.ts";

/** Within `margin` minutes. */
const about = (minutes, margin = 1) =>
  expect.toSatisfy((value) => Math.abs(value - minutes) <= margin, `about ${minutes}`);
const jitter = (day) => ((day * 5) % 11) - 5;
const steady = days(20, (day) => night(day, 120 + jitter(day)));

describe("a usual night", () => {
  test.each([
    ["before it has planned", 0, 3],
    ["during the early build", 8, 3],
    ["while it waits", 60, 3],
    ["as the source arrives", 120, 0.5],
    ["during the late build", 130, 0.5],
    ["in its last steps", 142, 0.5],
  ])("is estimated %s", (_, minute, margin) => {
    const { estimate } = forecastAt(steady, night(20, 120), minute);
    expect(estimate.ready_at).toEqual(about(144, margin));
    expect(estimate.earliest).toBeLessThanOrEqual(144);
    expect(estimate.latest).toBeGreaterThanOrEqual(144);
  });

  test("gives each exposure its own time, and only some wait for the source", () => {
    expect(forecastAt(steady, night(20, 120), 1).exposures).toMatchObject([
      { name: "people", state: "pending", waits_for: [], estimate: { ready_at: about(6, 0.2) } },
      { name: "board", state: "pending", waits_for: ["late"], estimate: { ready_at: about(141, 3) } },
    ]);
    expect(forecastAt(steady, night(20, 120), 7).exposures[0]).toMatchObject({
      state: "ready",
      estimate: null,
    });
  });

  test("counts progress in time, not in nodes", () => {
    // Three of four nodes, but 19 of 39 minutes.
    expect(forecastAt(steady, night(20, 120), 60).percent_done).toBe(48);
  });

  test("is one build when the source is already there", () => {
    const waits = [{ name: "late", kind: "source", state: "at-start", openedAtMs: tickOf(20) }];
    expect(forecastAt(steady, night(20, 120), 0, { waits }).estimate.ready_at).toEqual(about(1 + 1 + 35 + 3));
  });

  test("follows the threads, a backoff and a deadline", () => {
    const revenueOnly = { abandoned: new Set(["model.forecast"]), waits: [] };
    const readyAt = (minute, changes) =>
      forecastAt(steady, night(20, 120), minute, changes).estimate.ready_at;
    expect(readyAt(0, { ...revenueOnly, threads: 1 }) - readyAt(0, revenueOnly)).toEqual(about(4, 0.2));
    const arrived = [
      { name: "late", kind: "source", state: "arrived", openedAtMs: tickOf(20) + 60 * MINUTE },
    ];
    expect(readyAt(60, { waits: arrived, notBeforeMs: tickOf(20) + 70 * MINUTE })).toEqual(about(94));
    const waived = [{ name: "late", kind: "source", state: "waiting", waivedAtMs: tickOf(20) + 80 * MINUTE }];
    expect(readyAt(60, { waits: waived })).toEqual(about(104));
  });

  test("expects a build that began slowly to go on slowly", () => {
    const readyAt = (slowness, minute) =>
      forecastAt(steady, night(20, 120, { slowness }), minute, {
        waits: [],
        abandoned: new Set(["model.forecast"]),
      }).estimate.ready_at - minute;
    // Each time `revenue`, usually five minutes, has just begun.
    expect(readyAt(1, 12)).toEqual(about(8, 0.3));
    expect(readyAt(2, 22)).toEqual(about(12, 1));
  });
});

describe("arrivals", () => {
  const readyAt = (timingHistory, day, minute = 20) =>
    forecastAt(timingHistory, night(day, 900), minute).estimate.ready_at;

  test("count only the nights that were at least as late as tonight", () => {
    const twoKinds = days(30, (day) => night(day, (day % 3 === 0 ? 300 : 100) + jitter(day)));
    expect(readyAt(twoKinds, 30)).toEqual(about(124, 8));
    expect(readyAt(twoKinds, 30, 150)).toEqual(about(324, 8));
  });

  test("differ by weekday", () => {
    const mondays = days(28, (day) => night(day, (day % 7 === 0 ? 300 : 120) + jitter(day)));
    expect([readyAt(mondays, 28), readyAt(mondays, 29)]).toEqual([about(324, 8), about(144, 8)]);
  });

  test("differ at the month's end", () => {
    // 31 January, 28 February and 31 March.
    const monthEnds = days(84, (day) => night(day, ([26, 54].includes(day) ? 400 : 120) + jitter(day)));
    expect([readyAt(monthEnds, 84), readyAt(monthEnds, 85)]).toEqual([about(144, 8), about(424, 8)]);
  });

  test("follow a lasting change", () => {
    expect(
      readyAt(
        days(60, (day) => night(day, (day < 45 ? 120 : 240) + jitter(day))),
        60,
      ),
    ).toEqual(about(264, 8));
  });

  test("count from the tick for a run that started late, unless runs are always started by hand", () => {
    const startedLate = night(20, 900, { startedAtMs: tickOf(20) + 60 * MINUTE });
    expect(forecastAt(steady, startedLate, 20).estimate.ready_at).toEqual(about(84, 3));
    const byHand = days(5, (day) => night(day, 50, { startedAtMs: tickOf(100) + day * 200 * MINUTE }));
    expect(forecastAt(byHand, startedLate, 20).estimate.ready_at).toEqual(about(74, 2));
  });

  test("of a gate that is usually open are no reason to wait, until it is found closed", () => {
    const gate = (state, more = {}) => ({ name: "aws", kind: "gate", state, ...more });
    const open = days(5, (day) => {
      const whole = night(day, 120);
      whole.night.waits.push(gate("at-start"));
      return whole;
    });
    const at = (wait) => forecastAt(open, night(5, 120), 0, { waits: [wait] });
    expect(at(gate("waiting"))).toMatchObject({ later_than_ever: [], estimate: { ready_at: about(40) } });
    expect(at(gate("waiting", { checkedAtMs: tickOf(5) })).later_than_ever).toEqual(["aws"]);
  });
});

describe("honesty", () => {
  test("with no history there is no estimate", () => {
    const result = forecastAt(emptyTimingHistory(), night(0, 120), 60);
    expect(result).toMatchObject({ estimate: null, later_than_ever: [], percent_done: 75 });
    expect(result.exposures).toMatchObject([{ state: "ready" }, { state: "pending", estimate: null }]);
  });

  test("a source that was never seen to arrive leaves only what it holds without an estimate", () => {
    const { estimate, exposures } = forecastAt({ ...steady, arrivals: [] }, night(20, 120), 1);
    expect([estimate, exposures[0].estimate?.ready_at, exposures[1].estimate]).toEqual([
      null,
      about(6),
      null,
    ]);
  });

  test("a source that is later than ever is named, and the range widens", () => {
    const [usual, late] = [100, 400].map((minute) => forecastAt(steady, night(20, 900), minute));
    expect([usual.later_than_ever, late.later_than_ever]).toEqual([[], ["late"]]);
    expect(late.estimate.earliest).toBeGreaterThan(400 + 20);
    expect(late.estimate.latest - late.estimate.earliest).toBeGreaterThan(200);
  });

  test.each([3, 8, 20])("one freak night among %i spoils none of the next seven", (count) => {
    const outlier = days(count, (day) =>
      day === count - 1 ? night(day, 900, { slowness: 10 }) : night(day, 120 + jitter(day)),
    );
    for (let day = count; day < count + 7; day++) {
      expect(forecastAt(outlier, night(day, 120), 20).estimate).toMatchObject({
        ready_at: about(144, 12),
        latest: about(155, 25),
      });
    }
  });

  test("a run that can't succeed has no estimate, but what it still builds does", () => {
    const result = forecastAt(
      steady,
      night(20, 120),
      3,
      { abandoned: new Set(["model.revenue", "model.forecast"]) },
      "off-course",
    );
    expect(result).toMatchObject({
      estimate: null,
      exposures: [{ estimate: { ready_at: about(6) } }, { state: "blocked" }],
    });
  });

  test("no time is ever in the past, and the range is in order", () => {
    const [arrival, slowness] = [fc.integer({ min: 200, max: 2000 }), fc.integer({ min: 1, max: 10 })];
    fc.assert(
      fc.property(
        arrival,
        slowness,
        fc.integer({ min: 0, max: 2500 }),
        fc.constantFrom(
          steady,
          days(1, (day) => night(day, 30)),
        ),
        (arrives, slowness, minute, timingHistory) => {
          const { estimate, exposures } = forecastAt(timingHistory, night(20, arrives, { slowness }), minute);
          for (const { earliest, ready_at, latest } of [
            estimate,
            ...exposures.flatMap((one) => one.estimate ?? []),
          ]) {
            expect(minute < earliest && earliest <= ready_at && ready_at <= latest).toBe(true);
          }
        },
      ),
      { seed: 1, numRuns: 100 },
    );
  });
});

test("what the estimator keeps stops growing", () => {
  const { arrivals, timings } = days(200, (day) => night(day, 120));
  expect([arrivals.length, timings.length]).toEqual([190, 40]);
});

describe("the schedule", () => {
  function seconds(parents, threads, without = []) {
    const work = Object.keys(parents)
      .filter((id) => !without.includes(id))
      .map((id) => ({ id, seconds: 10, running: false }));
    return schedule([...linkTasks(work, new Graph(graphOf(parents))).values()], threads);
  }

  test("shares independent nodes among the threads", () => {
    const five = Object.fromEntries([1, 2, 3, 4, 5].map((index) => [`model.m${index}`, []]));
    expect([1, 2, 8].map((threads) => seconds(five, threads))).toEqual([50, 30, 10]);
  });

  test("runs a model's unit tests before it, and its data tests before its children", () => {
    expect(
      seconds(
        { "model.a": [], "unit_test.u": ["model.a"], "test.t": ["model.a"], "model.b": ["model.a"] },
        8,
      ),
    ).toBe(40);
  });

  test("keeps the order across a node that isn't built", () => {
    expect(
      seconds({ "model.a": [], "model.cte": ["model.a"], "model.b": ["model.cte"] }, 8, ["model.cte"]),
    ).toBe(20);
  });
});

test("a short replay beats the average of past runs", () => {
  const trials = replay(7, 60, 30);
  const [start, arrival] = [score(trials, "at the start"), score(trials, "after arrival")];
  expect(start.errorMs).toBeLessThan(start.baselineErrorMs);
  expect(arrival.errorMs).toBeLessThan(arrival.baselineErrorMs / 5);
});
