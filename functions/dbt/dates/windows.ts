// Which batches of a microbatch model a run builds. dbt alone counts its lookback from the real clock.
import type { RunTime } from "../../config/vars.ts";
import type { BatchSettings } from "./facts.ts";
import { batchAt, dayOf, hourOf, type Span, within } from "./spans.ts";

/** How far before its own batches a run makes up for earlier ones. What is older is left to a backfill. */
export const MAX_CATCH_UP_DAYS = 31;

export function wholeBatches({ size, begin }: BatchSettings, [start, end]: Span): Span {
  return [batchAt(Math.max(start, begin), size), batchAt(end - 1, size, 1)];
}

/** What dbt builds by itself at this hour, once the table exists. */
export function lookbackAt(batch: BatchSettings, hour: number): Span {
  return wholeBatches(batch, [batchAt(hour, batch.size, -batch.lookback), hour + 1]);
}

/** What the run would have built on time. The latest run goes on to now, and an older one to the end of its date. */
export function ownBatches(batch: BatchSettings, run: RunTime, isLatest: boolean, now: number): Span {
  const [start, end] = lookbackAt(batch, hourOf(run.scheduled_at));
  if (isLatest) return [start, Math.max(end, batchAt(now, batch.size, 1))];
  const [dayStart, dayEnd] = dayOf(run.run_date);
  return wholeBatches(batch, [Math.min(start, dayStart), Math.max(end, Math.min(dayEnd, now + 1))]);
}

export function catchUpLimit(batch: BatchSettings, [start]: Span): number {
  return batchAt(start - MAX_CATCH_UP_DAYS * 24, batch.size);
}

export function withCatchUp(batch: BatchSettings, own: Span, lacking: Span[]): Span {
  const earliest = within(lacking, [catchUpLimit(batch, own), own[0]])[0]?.[0] ?? own[0];
  return wholeBatches(batch, [earliest, own[1]]);
}
