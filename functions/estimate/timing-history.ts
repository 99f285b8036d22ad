// All that the estimator keeps of one job's past. Its size is bounded, however long the history grows.
import * as z from "zod";
import { median } from "../lib/statistics.ts";
import { type DocumentOf, defineFormat } from "../store/documents.ts";

/** Half a year holds six month ends. */
export const ARRIVAL_RUNS = 190;
export const TIMING_RUNS = 40;
export const DURATION_RUNS = 5;

const secondsByName = z.record(z.string(), z.number());

export const timingHistoryFormat = defineFormat(1, {
  /** Oldest first, as is `timings`. */
  arrivals: z.array(
    z.object({
      scheduled_at: z.string(),
      run_date: z.string(),
      on_schedule: z.boolean(),
      /** From the scheduled time, or from the start of a run that wasn't on schedule. Null: there from the start. */
      seconds: z.record(z.string(), z.number().nullable()),
    }),
  ),
  timings: z.array(
    z.object({
      scheduled_at: z.string(),
      threads: z.number(),
      /** From the start until the plan was known. */
      planning_seconds: z.number(),
      /** For each stretch of building: from when it could have begun until its first node did. */
      lead_seconds: z.array(z.number()),
      /** For each stretch: how long it took with its retries, over how long it was expected to. */
      paces: z.array(z.number()),
      /** Until the run's end: from its last node, and from the start of each step that followed. */
      closing_seconds: z.number(),
      from_step_seconds: secondsByName,
    }),
  ),
  /** Each node's typical duration over the latest runs. */
  node_seconds: secondsByName,
});

export type TimingHistory = DocumentOf<typeof timingHistoryFormat>;
export type Timing = TimingHistory["timings"][number];

export const emptyTimingHistory = (): TimingHistory => ({ arrivals: [], timings: [], node_seconds: {} });

/** A node's expected seconds. A new one is taken to be like the others of its type. */
export function durations({ node_seconds }: TimingHistory): (id: string) => number {
  const byType = new Map<string, number>();
  return (id) => {
    const own = node_seconds[id];
    if (own !== undefined) return own;
    const type = id.slice(0, id.indexOf(".") + 1);
    if (!byType.has(type)) {
      const alike = Object.entries(node_seconds).filter(([other]) => other.startsWith(type));
      byType.set(type, median(alike.length > 0 ? alike.map(([, s]) => s) : Object.values(node_seconds)));
    }
    return byType.get(type) ?? 0;
  };
}

/** The profile's threads aren't known outside dbt's job, but the most that recent runs used are. */
export function usualThreads({ timings }: TimingHistory): number {
  return Math.max(1, ...timings.slice(-3).map(({ threads }) => threads));
}
