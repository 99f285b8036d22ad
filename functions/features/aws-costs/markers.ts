// Reads a delivery's marker as a time or as a counter.
import { DateTime } from "luxon";

export interface MarkerRank {
  /** For a time, its milliseconds. NaN when the marker can't be put in order. */
  rank: number;
  isTime: boolean;
}

const DIGIT_TIMES = [
  /^(20\d\d)(\d\d)(\d\d)(?:[_-]?(\d\d)(?:(\d\d)(?:(\d\d)[._]?(\d*))?)?)?$/,
  /^([2-9]\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d*)$/,
];

/** Such as 20260314090004000: a date, and then as much of the time as the loader writes. */
function digitTimeMs(marker: string): number | undefined {
  return DIGIT_TIMES.map((pattern) => {
    const [, year = "", month, day, hour = "00", minute = "00", second = "00", fraction] =
      pattern.exec(marker) ?? [];
    const iso = `${year.padStart(4, "20")}-${month}-${day}T${hour}:${minute}:${second}.${fraction || 0}Z`;
    return DateTime.fromISO(iso).toMillis();
  }).find(Number.isFinite);
}

/** Loaders count time in seconds down to nanoseconds. */
function epochMs(marker: string): number | undefined {
  return [1000, 1, 1e-3, 1e-6].map((unit) => Number(marker) * unit).find((ms) => ms > 1.2e12 && ms < 2e12);
}

export function readMarker(marker: string): MarkerRank {
  const ms = digitTimeMs(marker) ?? epochMs(marker);
  if (ms !== undefined) return { rank: ms, isTime: true };
  if (/^\d+$/.test(marker)) return { rank: Number(marker), isTime: false };
  const iso = marker.replace(/ ?UTC$/, "Z").replace(" ", "T");
  return { rank: DateTime.fromISO(iso, { zone: "utc" }).toMillis(), isTime: true };
}
