// Sets of time, as sorted ranges of hours since 1970 in UTC. A run date stands for its 24 hours in UTC.
import { DateTime } from "luxon";
import { listSome } from "../../lib/text.ts";

/** The end is not part of it. */
export type Span = [start: number, end: number];
export type BatchSize = "hour" | "day" | "month" | "year";

export interface DateRange {
  from: string;
  to: string;
}

const HOUR_MS = 3_600_000;

export const hourAt = (ms: number): number => Math.floor(ms / HOUR_MS);
/** A time without a zone is in UTC, as it is for dbt. */
export const hourOf = (time: string): number =>
  hourAt(DateTime.fromISO(time.replace(" ", "T"), { zone: "utc" }).toMillis());
export const dateAt = (hour: number): string => new Date(hour * HOUR_MS).toISOString().slice(0, 10);
export const dayOf = (date: string): Span => [hourOf(date), hourOf(date) + 24];

/** As dbt's --event-time-start and --event-time-end take it. */
export const eventTimeAt = (hour: number): string =>
  new Date(hour * HOUR_MS).toISOString().slice(0, 19).replace("T", " ");

/** The start of the batch that holds this hour, or of the one `offset` batches later. */
export function batchAt(hour: number, size: BatchSize, offset = 0): number {
  const start = DateTime.fromMillis(hour * HOUR_MS, { zone: "utc" }).startOf(size);
  return hourAt(start.plus({ [size]: offset }).toMillis());
}

export function union(...sets: Span[][]): Span[] {
  const merged: Span[] = [];
  for (const [start, end] of sets.flat().sort((a, b) => a[0] - b[0])) {
    if (start >= end) continue;
    const last = merged.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else merged.push([start, end]);
  }
  return merged;
}

export function without(spans: Span[], removed: Span[]): Span[] {
  return spans.flatMap(([start, end]) => {
    const kept: Span[] = [];
    let from = start;
    for (const [cutStart, cutEnd] of removed) {
      if (cutEnd <= from || cutStart >= end) continue;
      if (cutStart > from) kept.push([from, cutStart]);
      from = cutEnd;
    }
    if (from < end) kept.push([from, end]);
    return kept;
  });
}

export function within(spans: Span[], [from, to]: Span): Span[] {
  return spans
    .map(([start, end]): Span => [Math.max(start, from), Math.min(end, to)])
    .filter(([start, end]) => start < end);
}

export const overlaps = (spans: Span[], span: Span): boolean => within(spans, span).length > 0;

/** The dates that the spans touch. */
export function dateRanges(spans: Span[]): DateRange[] {
  const days = spans.map(([start, end]): Span => [Math.floor(start / 24) * 24, Math.ceil(end / 24) * 24]);
  return union(days).map(([start, end]) => ({ from: dateAt(start), to: dateAt(end - 1) }));
}

export function datesIn(spans: Span[]): string[] {
  return dateRanges(spans).flatMap(({ from, to }) => {
    const first = hourOf(from);
    return Array.from({ length: (hourOf(to) - first) / 24 + 1 }, (_, day) => dateAt(first + day * 24));
  });
}

export function rangesText(ranges: DateRange[]): string {
  return listSome(ranges.map(({ from, to }) => (from === to ? from : `${from} to ${to}`)));
}
