// When the data will be ready: a pure function of the job's timing history, the run so far and the time.
import { outcomeOf } from "../dbt/ledger.ts";
import { countedNodes } from "../dbt/plan.ts";
import { isoTime } from "../ports/clock.ts";
import { type Arrival, expectArrival } from "./arrivals.ts";
import { simulateOutcomes } from "./outcomes.ts";
import { type Exposure, remainingWork } from "./remaining.ts";
import type { RunTimeline } from "./run-timeline.ts";
import { ascending, quantile, sum } from "./samples.ts";
import { durations, type TimingHistory } from "./timing-history.ts";

/** ISO times, none of them in the past. `earliest` to `latest` is meant to hold the truth on 80% of runs. */
export interface Estimate {
  ready_at: string;
  earliest: string;
  latest: string;
}

export interface ExposureForecast {
  unique_id: string;
  name: string;
  /** `blocked`: this run will not build all that it reads. */
  state: "ready" | "pending" | "blocked";
  /** The closed gates and sources that hold it. */
  waits_for: string[];
  /** Only while it is pending. */
  estimate: Estimate | null;
}

export interface Forecast {
  /** For the run's end. Null with no history, after the end, and once the run can't succeed. */
  estimate: Estimate | null;
  /** Of the work in the plan, with each node weighed by its usual duration. */
  percent_done: number;
  waits_for: string[];
  /** Those of them that are later than on any run remembered, which makes the estimate a guess. */
  later_than_ever: string[];
  exposures: ExposureForecast[];
}

/** A run is `off-course` when it goes on, but its end won't be what makes the data ready. */
export type RunOutlook = "on-course" | "off-course" | "ended";

/** Under the tenth that 80% leaves on each side, since outliers and trends make past runs look steadier than the next will be. */
const RANGE_TAIL = 0.08;

function rangeOf(timesMs: number[], nowMs: number): Estimate {
  const sorted = ascending(timesMs);
  // A second ahead at least, so that it isn't past by the time it is read.
  const at = (probability: number): string => isoTime(Math.max(nowMs + 1000, quantile(sorted, probability)));
  return { ready_at: at(0.5), earliest: at(RANGE_TAIL), latest: at(1 - RANGE_TAIL) };
}

function percentDone(timingHistory: TimingHistory, { plan, ledger }: RunTimeline): number {
  const [ids, usualSeconds] = [countedNodes(plan), durations(timingHistory)];
  const weight = (some: string[]): number => sum(some.map((id) => usualSeconds(id) + 0.001));
  const done = ids.filter((id) => outcomeOf(ledger, id) === "succeeded");
  if (done.length === ids.length) return ids.length > 0 ? 100 : 0;
  return Math.floor((100 * weight(done)) / weight(ids));
}

export function forecast(
  timingHistory: TimingHistory,
  timeline: RunTimeline,
  nowMs: number,
  outlook: RunOutlook = "on-course",
): Forecast {
  const closed = outlook === "ended" ? [] : timeline.waits.filter(({ state }) => state === "waiting");
  const gates = closed.filter(({ kind }) => kind === "gate").map(({ name }) => name);
  const arrivals = new Map<string, Arrival>();
  for (const wait of closed) {
    const arrival = expectArrival(timingHistory, timeline, wait);
    if (arrival) arrivals.set(wait.name, arrival);
  }
  const remaining = remainingWork(timingHistory, timeline, nowMs);
  const canTell = outlook !== "ended" && timingHistory.timings.length > 0;
  const outcomes = canTell ? simulateOutcomes(timingHistory, timeline, remaining, arrivals, nowMs) : [];
  // Nothing can be said about what waits for something that was never seen to arrive.
  const estimateOf = (waitsFor: string[], timesMs: number[]): Estimate | null =>
    canTell && waitsFor.every((name) => arrivals.has(name)) ? rangeOf(timesMs, nowMs) : null;

  const describe = ({ id, holders, needs, abandoned }: Exposure, index: number): ExposureForecast => {
    const named = { unique_id: id, name: timeline.plan.graph[id]?.name ?? id };
    const isPending = needs.length > 0 || holders.length > 0;
    if (abandoned || (isPending && outlook === "ended"))
      return { ...named, state: "blocked", waits_for: [], estimate: null };
    if (!isPending) return { ...named, state: "ready", waits_for: [], estimate: null };
    const waits_for = [...gates, ...holders];
    const timesMs = outcomes.map(({ exposuresAtMs }) => exposuresAtMs[index] ?? nowMs);
    return { ...named, state: "pending", waits_for, estimate: estimateOf(waits_for, timesMs) };
  };
  const waits_for = closed.map(({ name }) => name);
  const endsMs = outcomes.map(({ endsAtMs }) => endsAtMs);
  return {
    estimate: outlook === "on-course" ? estimateOf(waits_for, endsMs) : null,
    percent_done: percentDone(timingHistory, timeline),
    waits_for,
    later_than_ever: waits_for.filter((name) => arrivals.get(name)?.laterThanEver),
    exposures: remaining.exposures.map(describe),
  };
}
