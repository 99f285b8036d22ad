// Small nights whose every time can be worked out by hand.
import { foldLedger } from "../../functions/dbt/ledger.ts";
import { makePlan } from "../../functions/dbt/plan.ts";
import { forecast } from "../../functions/estimate/forecast.ts";
import { learnFromRun, nodeSeconds, typicalSeconds } from "../../functions/estimate/learn.ts";
import { emptyTimingHistory } from "../../functions/estimate/timing-history.ts";
import { isoTime } from "../../functions/ports/clock.ts";
import { nightAt } from "../../scripts/bench/estimate/nights.ts";

export const MINUTE = 60_000;
/** Day 0 is Monday 5 January. */
export const tickOf = (day) => Date.parse("2026-01-05T09:00:00Z") + day * 1440 * MINUTE;

/** `graphOf({ "model.a": [], "test.t": ["model.a"] })`. */
export function graphOf(parents) {
  return Object.fromEntries(
    Object.entries(parents).map(([id, own]) => {
      const [type, name] = id.split(".");
      return [id, { type, name, parents: own, tags: [], traits: [] }];
    }),
  );
}

export const PLAN = makePlan(
  graphOf({
    "source.late": [],
    "model.orders": [],
    "model.users": [],
    "model.revenue": ["model.orders"],
    "model.forecast": ["source.late", "model.revenue"],
    "exposure.people": ["model.users"],
    "exposure.board": ["model.forecast"],
  }),
  undefined,
  [{ name: "late", holds: ["source:late"] }],
);

/** On two threads, with a minute each to plan and to start dbt, and three to close. It ends 24 minutes after the arrival. */
export function night(day, arrivalMinute, { slowness = 1, startedAtMs = tickOf(day) } = {}) {
  const at = (minute) => isoTime(startedAtMs + minute * MINUTE);
  const invocation = (launch, spans) => {
    const nodes = Object.entries(spans).map(([name, [from, to, thread = "one"]]) => [
      `model.${name}`,
      {
        status: "success",
        thread,
        started_at: at(launch + 1 + from * slowness),
        finished_at: at(launch + 1 + to * slowness),
      },
    ]);
    const ended_at = nodes.at(-1)[1].finished_at;
    const times = { started_at: at(launch), saved_at: ended_at, ended_at };
    return {
      ...times,
      key: at(launch),
      intended: nodes.map(([id]) => id),
      nodes: Object.fromEntries(nodes),
      fault: null,
    };
  };
  const invocations = [
    invocation(1, { users: [0, 4, "two"], orders: [0, 10], revenue: [10, 15] }),
    invocation(arrivalMinute, { forecast: [0, 20] }),
  ];
  return {
    endedAtMs: Date.parse(invocations[1].ended_at) + 3 * MINUTE,
    night: {
      ...{
        scheduledAtMs: tickOf(day),
        runDate: isoTime(tickOf(day)).slice(0, 10),
        startedAtMs,
        resumed: false,
      },
      ...{ plan: PLAN, plannedAtMs: startedAtMs + MINUTE, building: false, stepStartsMs: {}, notBeforeMs: 0 },
      ledger: foldLedger(invocations.map((one) => ({ kind: "build", invocation: one, live: false }))),
      waits: [
        { name: "late", kind: "source", state: "arrived", openedAtMs: startedAtMs + arrivalMinute * MINUTE },
      ],
      abandoned: new Set(),
    },
  };
}

export function timingHistoryOf(nights) {
  let timingHistory = emptyTimingHistory();
  for (const [index, { night, endedAtMs }] of nights.entries()) {
    const recent = nights
      .slice(0, index + 1)
      .slice(-5)
      .map((one) => nodeSeconds(one.night.ledger));
    timingHistory = {
      ...learnFromRun(timingHistory, night, endedAtMs),
      node_seconds: typicalSeconds(recent),
    };
  }
  return timingHistory;
}

export const days = (count, timelineOf) =>
  timingHistoryOf(Array.from({ length: count }, (_, day) => timelineOf(day)));

/** The forecast at a minute of the night, with its times as minutes from the start. */
export function forecastAt(timingHistory, { night }, minute, changes = {}, outlook = "on-course") {
  const nowMs = night.startedAtMs + minute * MINUTE;
  const result = forecast(timingHistory, { ...nightAt(night, nowMs), ...changes }, nowMs, outlook);
  return JSON.parse(JSON.stringify(result), (key, value) =>
    ["ready_at", "earliest", "latest"].includes(key)
      ? (Date.parse(value) - night.startedAtMs) / MINUTE
      : value,
  );
}
