// Plays the rest of the night many times over, each time with other luck.
import type { Arrival } from "./arrivals.ts";
import type { Batch, Remaining } from "./remaining.ts";
import { lastBuiltAtMs, type RunTimeline } from "./run-timeline.ts";
import { ascending, dropOutlier, outlook, type Quantiles, quantile } from "./samples.ts";
import type { Timing, TimingHistory } from "./timing-history.ts";

const FUTURES = 127;
/** Stands beside the recorded paces, so that a night or two can neither skew the estimate nor narrow it. */
const ASSUMED_PACES = [0.85, 0.95, 1, 1.07, 1.3];
const RECENT_NIGHTS = 20;

/** In epoch milliseconds. */
export interface SimulatedOutcome {
  endsAtMs: number;
  /** In the order of `Remaining.exposures`. */
  exposuresAtMs: number[];
}

/** Evenly spread probabilities, in another order for each `dimension`, so that the same night gives the same answer. */
function luck(future: number, dimension: number): number {
  const strides = [1, 49, 35, 29, 54, 23, 15, 45, 19, 57, 37, 11];
  const stride = strides[dimension % strides.length] ?? 1;
  return (((future * stride + 31 * dimension) % FUTURES) + 0.5) / FUTURES;
}

/** When something ends that began at `sinceMs`, and hasn't ended by `nowMs`. */
function endOf(samples: number[], sinceMs: number, nowMs: number): Quantiles {
  const seconds = outlook(samples, Math.max(0, nowMs - sinceMs) / 1000);
  return (probability) => Math.max(nowMs, sinceMs + 1000 * seconds(probability));
}

/** The run's end once all is built, counted from the latest step that past nights also had. */
function closingEnd(timings: Timing[], night: RunTimeline, builtAtMs: number, nowMs: number): Quantiles {
  const begun = Object.entries(night.stepStartsMs).filter(([, atMs]) => atMs >= builtAtMs);
  for (const [step, atMs] of begun.sort((a, b) => b[1] - a[1])) {
    const samples = timings.flatMap(({ from_step_seconds }) => from_step_seconds[step] ?? []);
    if (samples.length > 0) return endOf(samples, atMs, nowMs);
  }
  return endOf(
    timings.map(({ closing_seconds }) => closing_seconds),
    builtAtMs,
    nowMs,
  );
}

/** Sorted. A freak night has several slow stretches, so it is judged by night. */
function pacesOf({ timings }: TimingHistory): number[] {
  const slowest = [...ASSUMED_PACES, ...timings.map(({ paces }) => Math.max(0, ...paces))];
  const limit = dropOutlier(ascending(slowest)).at(-1) ?? 1;
  return ascending([...ASSUMED_PACES, ...timings.flatMap(({ paces }) => paces)]).filter(
    (pace) => pace <= limit,
  );
}

export function simulateOutcomes(
  timingHistory: TimingHistory,
  night: RunTimeline,
  { live, batches, exposures, phase }: Remaining,
  arrivals: Map<string, Arrival>,
  nowMs: number,
): SimulatedOutcome[] {
  const timings = timingHistory.timings.slice(-RECENT_NIGHTS);
  const builtAtMs = lastBuiltAtMs(night);
  const freeSinceMs = Math.max(
    builtAtMs ?? night.plannedAtMs ?? nowMs,
    night.notBeforeMs,
    ...night.waits.map(({ openedAtMs = 0 }) => openedAtMs),
  );
  // The first build also waits for the steps that come before it.
  const firstLeads = timings.flatMap(({ lead_seconds }) => lead_seconds.slice(0, 1));
  const laterLeads = timings.flatMap(({ lead_seconds }) => lead_seconds.slice(1));
  if (laterLeads.length === 0) laterLeads.push(...firstLeads);
  const [firstLead, laterLead] = [outlook(firstLeads), outlook(laterLeads)];
  const begunLeadEnd = endOf(builtAtMs === undefined ? firstLeads : laterLeads, freeSinceMs, nowMs);
  const planningEnd = endOf(
    timings.map(({ planning_seconds }) => planning_seconds),
    night.startedAtMs,
    nowMs,
  );
  const closing = outlook(timings.map(({ closing_seconds }) => closing_seconds));
  const begunClosingEnd = closingEnd(timings, night, freeSinceMs, nowMs);
  const paces = pacesOf(timingHistory);
  const closed = night.waits.filter(({ state }) => state === "waiting");

  return Array.from({ length: FUTURES }, (_, future): SimulatedOutcome => {
    const opensAtMs = new Map(
      closed.map(({ name, waivedAtMs = Infinity }, index) => {
        const atMs = arrivals.get(name)?.at(luck(future, 4 + index)) ?? nowMs;
        return [name, Math.max(nowMs, Math.min(atMs, waivedAtMs))];
      }),
    );
    const allOpen = (names: string[]): number =>
      Math.max(0, ...names.map((name) => opensAtMs.get(name) ?? 0));
    const gatesOpenMs = allOpen(closed.filter(({ kind }) => kind === "gate").map(({ name }) => name));
    const [paceMs, overheadLuck] = [1000 * quantile(paces, luck(future, 0)), luck(future, 1)];
    const exposuresAtMs = exposures.map(({ holders }) => Math.max(nowMs, gatesOpenMs, allOpen(holders)));

    let atMs = Math.max(night.plannedAtMs === undefined ? planningEnd(luck(future, 2)) : nowMs, gatesOpenMs);
    let isFirst = builtAtMs === undefined;
    const build = (together: Batch[], fromMs: number): void => {
      const { seconds, exposureSeconds } = phase(together);
      for (const [index, after] of exposureSeconds.entries()) {
        if (after >= 0) exposuresAtMs[index] = Math.max(exposuresAtMs[index] ?? 0, fromMs + after * paceMs);
      }
      atMs = fromMs + seconds * paceMs;
      isFirst = false;
    };
    if (live?.batch.tasks.length) build([live.batch], live.hasBegun ? nowMs : begunLeadEnd(overheadLuck));

    let waiting = batches.map((batch) => ({ batch, freeAtMs: allOpen(batch.holders) }));
    while (waiting.length > 0) {
      const earliestMs = Math.min(...waiting.map(({ freeAtMs }) => freeAtMs));
      const launchMs = Math.max(atMs, night.notBeforeMs, earliestMs);
      const isUnderWay = launchMs === nowMs && earliestMs === 0;
      const leadMs = 1000 * (isFirst ? firstLead : laterLead)(overheadLuck);
      const together = waiting.filter(({ freeAtMs }) => freeAtMs <= launchMs).map(({ batch }) => batch);
      waiting = waiting.filter(({ freeAtMs }) => freeAtMs > launchMs);
      build(together, isUnderWay ? begunLeadEnd(overheadLuck) : launchMs + leadMs);
    }

    const closingLuck = luck(future, 3);
    atMs = Math.max(atMs, ...opensAtMs.values());
    const isClosing = atMs === nowMs && closed.length === 0;
    return {
      endsAtMs: isClosing ? begunClosingEnd(closingLuck) : atMs + 1000 * closing(closingLuck),
      exposuresAtMs,
    };
  });
}
