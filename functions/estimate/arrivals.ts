// When a late source or a gate will arrive, given that it hasn't yet.

import { median } from "../lib/statistics.ts";
import { type RunTimeline, startedOnSchedule, type TimelineWait } from "./run-timeline.ts";
import { ascending, outlook, type Quantiles, spread } from "./samples.ts";
import type { TimingHistory } from "./timing-history.ts";

const DAY_MS = 86_400_000;
/** How many waits the usual time is taken from, so that it follows a drift. */
const LEVEL_WAITS = 21;
/** A kind of day counts as different from this many standard errors. */
const MIN_EVIDENCE = 2;

interface Sample {
  seconds: number;
  /** The kinds of day that it belongs to, in the order of `kindsOf`. */
  kinds: string[];
}

export interface Arrival {
  /** In epoch milliseconds. */
  at: Quantiles;
  laterThanEver: boolean;
}

function kindsOf(runDate: string, scheduledAtMs: number): string[] {
  const day = new Date(runDate);
  const isLast = new Date(day.getTime() + DAY_MS).getUTCDate() === 1;
  const monthEdge = isLast ? "month end" : day.getUTCDate() === 1 ? "month start" : "";
  // The hour tells apart the runs of a job that runs several times a day.
  return [`weekday ${day.getUTCDay()}`, monthEdge, `hour ${new Date(scheduledAtMs).getUTCHours()}`];
}

/** For each value, the median of those before it. The first few share one. */
function levelsOf(values: number[]): number[] {
  return values.map((_, index) => median(values.slice(Math.max(0, index - LEVEL_WAITS), Math.max(index, 5))));
}

/** How much later than usual each kind of day is. It takes two runs that agree, and more than noise. */
function effectsOf(values: number[], kinds: string[]): Map<string, number> {
  const levels = levelsOf(values);
  const offsets = values.map((value, index) => value - (levels[index] ?? 0));
  const noise = spread(offsets);
  const effects = new Map<string, number>();
  for (const kind of new Set(kinds.filter(Boolean))) {
    const own = ascending(offsets.filter((_, index) => kinds[index] === kind));
    if (own.length < 2 || own.length === values.length) continue;
    const [low = 0, high = 0] = [own[(own.length - 1) >> 1], own[own.length >> 1]];
    const effect = Math.min(Math.max(0, low), high);
    if (Math.abs(effect) > (MIN_EVIDENCE * noise) / Math.sqrt(own.length)) effects.set(kind, effect);
  }
  return effects;
}

/** Each past wait as it would have been today: at today's level, and on today's kind of day. */
function asOfToday(samples: Sample[], today: string[]): number[] {
  let values = samples.map(({ seconds }) => seconds);
  for (const [position, todaysKind] of today.entries()) {
    const kinds = samples.map((sample) => sample.kinds[position] ?? "");
    const effects = effectsOf(values, kinds);
    const shift = (kind = ""): number => effects.get(kind) ?? 0;
    values = values.map((value, index) => value - shift(kinds[index]) + shift(todaysKind));
  }
  const levels = levelsOf(values);
  const level = median(values.slice(-LEVEL_WAITS));
  return values.map((value, index) => value - (levels[index] ?? 0) + level);
}

/** Undefined when no past run tells anything about it. */
export function expectArrival(
  { arrivals }: TimingHistory,
  timeline: RunTimeline,
  { name, checkedAtMs }: TimelineWait,
): Arrival | undefined {
  const known = arrivals.filter(({ seconds }) => Object.hasOwn(seconds, name));
  if (known.length === 0) return undefined;
  // Runs that are started by hand at any hour have only their own start to count from.
  const recent = known.slice(-15);
  const scheduled = recent.filter(({ on_schedule }) => on_schedule).length;
  const bySchedule = scheduled > (startedOnSchedule(timeline) ? 0 : recent.length / 2);
  const originMs = bySchedule ? timeline.scheduledAtMs : timeline.startedAtMs;

  const alike = known.filter(({ on_schedule }) => on_schedule === bySchedule);
  const samples = alike.flatMap(({ seconds, run_date, scheduled_at }): Sample[] => {
    const waited = seconds[name];
    return waited == null ? [] : [{ seconds: waited, kinds: kindsOf(run_date, Date.parse(scheduled_at)) }];
  });
  const elapsed = ((checkedAtMs ?? timeline.startedAtMs) - originMs) / 1000;
  const seconds = outlook(asOfToday(samples, kindsOf(timeline.runDate, timeline.scheduledAtMs)), elapsed);
  // The runs on which it was there from the start count only until it has been looked for.
  const isThere = checkedAtMs === undefined ? 1 - samples.length / alike.length : 0;
  return {
    at: (probability) =>
      originMs + 1000 * (probability < isThere ? 0 : seconds((probability - isThere) / (1 - isThere))),
    laterThanEver: checkedAtMs !== undefined && samples.every((sample) => sample.seconds < elapsed),
  };
}
