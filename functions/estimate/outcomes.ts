// Simulates the rest of the run many times, each with other arrival times and durations.
import type { Arrival } from "./arrivals.ts";
import type { Batch, Remaining } from "./remaining.ts";
import { lastBuiltAtMs, type RunTimeline } from "./run-timeline.ts";
import { ascending, dropOutlier, outlook, type Quantiles, quantile } from "./samples.ts";
import type { Timing, TimingHistory } from "./timing-history.ts";

const SAMPLE_COUNT = 127;
/** Stands beside the recorded paces, so that a run or two can neither skew the estimate nor narrow it. */
const ASSUMED_PACES = [0.85, 0.95, 1, 1.07, 1.3];
const RECENT_RUNS = 20;

/** In epoch milliseconds. */
export interface SimulatedOutcome {
  endsAtMs: number;
  /** In the order of `Remaining.exposures`. */
  exposuresAtMs: number[];
}

/** Evenly spread probabilities, in another order for each `dimension`, so that the same run gives the same answer. */
function probabilityAt(sample: number, dimension: number): number {
  const strides = [1, 49, 35, 29, 54, 23, 15, 45, 19, 57, 37, 11];
  const stride = strides[dimension % strides.length] ?? 1;
  return (((sample * stride + 31 * dimension) % SAMPLE_COUNT) + 0.5) / SAMPLE_COUNT;
}

/** When something ends that began at `sinceMs`, and hasn't ended by `nowMs`. */
function endOf(samples: number[], sinceMs: number, nowMs: number): Quantiles {
  const seconds = outlook(samples, Math.max(0, nowMs - sinceMs) / 1000);
  return (probability) => Math.max(nowMs, sinceMs + 1000 * seconds(probability));
}

/** The run's end once all is built, counted from the latest step that past runs also had. */
function closingEnd(timings: Timing[], timeline: RunTimeline, builtAtMs: number, nowMs: number): Quantiles {
  const begun = Object.entries(timeline.stepStartsMs).filter(([, atMs]) => atMs >= builtAtMs);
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

/** Sorted. An unusually slow run has several slow stretches, so outliers are dropped by run. */
function pacesOf({ timings }: TimingHistory): number[] {
  const slowest = [...ASSUMED_PACES, ...timings.map(({ paces }) => Math.max(0, ...paces))];
  const limit = dropOutlier(ascending(slowest)).at(-1) ?? 1;
  return ascending([...ASSUMED_PACES, ...timings.flatMap(({ paces }) => paces)]).filter(
    (pace) => pace <= limit,
  );
}

export function simulateOutcomes(
  timingHistory: TimingHistory,
  timeline: RunTimeline,
  { live, batches, exposures, phase }: Remaining,
  arrivals: Map<string, Arrival>,
  nowMs: number,
): SimulatedOutcome[] {
  const timings = timingHistory.timings.slice(-RECENT_RUNS);
  const builtAtMs = lastBuiltAtMs(timeline);
  const freeSinceMs = Math.max(
    builtAtMs ?? timeline.plannedAtMs ?? nowMs,
    timeline.notBeforeMs,
    ...timeline.waits.map(({ openedAtMs = 0 }) => openedAtMs),
  );
  // The first build also waits for the steps that come before it.
  const firstLeads = timings.flatMap(({ lead_seconds }) => lead_seconds.slice(0, 1));
  const laterLeads = timings.flatMap(({ lead_seconds }) => lead_seconds.slice(1));
  if (laterLeads.length === 0) laterLeads.push(...firstLeads);
  const [firstLead, laterLead] = [outlook(firstLeads), outlook(laterLeads)];
  const begunLeadEnd = endOf(builtAtMs === undefined ? firstLeads : laterLeads, freeSinceMs, nowMs);
  const planningEnd = endOf(
    timings.map(({ planning_seconds }) => planning_seconds),
    timeline.startedAtMs,
    nowMs,
  );
  const closing = outlook(timings.map(({ closing_seconds }) => closing_seconds));
  const begunClosingEnd = closingEnd(timings, timeline, freeSinceMs, nowMs);
  const paces = pacesOf(timingHistory);
  const closed = timeline.waits.filter(({ state }) => state === "waiting");

  return Array.from({ length: SAMPLE_COUNT }, (_, sample): SimulatedOutcome => {
    const opensAtMs = new Map(
      closed.map(({ name, waivedAtMs = Infinity }, index) => {
        const atMs = arrivals.get(name)?.at(probabilityAt(sample, 4 + index)) ?? nowMs;
        return [name, Math.max(nowMs, Math.min(atMs, waivedAtMs))];
      }),
    );
    const allOpen = (names: string[]): number =>
      Math.max(0, ...names.map((name) => opensAtMs.get(name) ?? 0));
    const gatesOpenMs = allOpen(closed.filter(({ kind }) => kind === "gate").map(({ name }) => name));
    const [paceMs, overheadProbability] = [
      1000 * quantile(paces, probabilityAt(sample, 0)),
      probabilityAt(sample, 1),
    ];
    const exposuresAtMs = exposures.map(({ holders }) => Math.max(nowMs, gatesOpenMs, allOpen(holders)));

    let atMs = Math.max(
      timeline.plannedAtMs === undefined ? planningEnd(probabilityAt(sample, 2)) : nowMs,
      gatesOpenMs,
    );
    let isFirst = builtAtMs === undefined;
    const build = (together: Batch[], fromMs: number): void => {
      const { seconds, exposureSeconds } = phase(together);
      for (const [index, after] of exposureSeconds.entries()) {
        if (after >= 0) exposuresAtMs[index] = Math.max(exposuresAtMs[index] ?? 0, fromMs + after * paceMs);
      }
      atMs = fromMs + seconds * paceMs;
      isFirst = false;
    };
    if (live?.batch.tasks.length)
      build([live.batch], live.hasBegun ? nowMs : begunLeadEnd(overheadProbability));

    let waiting = batches.map((batch) => ({ batch, freeAtMs: allOpen(batch.holders) }));
    while (waiting.length > 0) {
      const earliestMs = Math.min(...waiting.map(({ freeAtMs }) => freeAtMs));
      const launchMs = Math.max(atMs, timeline.notBeforeMs, earliestMs);
      const isUnderWay = launchMs === nowMs && earliestMs === 0;
      const leadMs = 1000 * (isFirst ? firstLead : laterLead)(overheadProbability);
      const together = waiting.filter(({ freeAtMs }) => freeAtMs <= launchMs).map(({ batch }) => batch);
      waiting = waiting.filter(({ freeAtMs }) => freeAtMs > launchMs);
      build(together, isUnderWay ? begunLeadEnd(overheadProbability) : launchMs + leadMs);
    }

    const closingProbability = probabilityAt(sample, 3);
    atMs = Math.max(atMs, ...opensAtMs.values());
    const isClosing = atMs === nowMs && closed.length === 0;
    return {
      endsAtMs: isClosing ? begunClosingEnd(closingProbability) : atMs + 1000 * closing(closingProbability),
      exposuresAtMs,
    };
  });
}
