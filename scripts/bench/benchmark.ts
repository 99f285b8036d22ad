import { median } from "../../functions/lib/statistics.ts";

export { median };

export interface Result {
  what: string;
  measured: string;
  target: string;
  met: boolean;
}

/** Prints any detail as it goes, and returns how it stands against each of its targets. `rounds` replaces its own number. */
export type Benchmark = (print: (line: string) => void, rounds?: number) => Promise<Result[]>;

/** The median wall time of several tries, in milliseconds. */
export async function medianMs(tries: number, work: () => unknown): Promise<number> {
  const times: number[] = [];
  for (let index = 0; index < tries; index++) {
    const startedAt = performance.now();
    await work();
    times.push(performance.now() - startedAt);
  }
  return median(times);
}

/** Such as "41.2 s (40.8 to 43.0)". */
export function spread(timesMs: number[], digits = 1): string {
  const seconds = (ms: number): string => (ms / 1000).toFixed(digits);
  return `${seconds(median(timesMs))} s (${seconds(Math.min(...timesMs))} to ${seconds(Math.max(...timesMs))})`;
}

export function atMost(
  what: string,
  value: number,
  limit: number,
  format: (value: number) => string,
): Result {
  return { what, measured: format(value), target: `at most ${format(limit)}`, met: value <= limit };
}

export const asRatio = (value: number): string => value.toFixed(2);
export const asTimes = (value: number): string => `${value.toFixed(1)} times`;
