// Robust statistics over the few samples that recent runs give.
import { median } from "../lib/statistics.ts";

/** Maps a probability between 0 and 1 to a value. */
export type Quantiles = (probability: number) => number;

export const ascending = (values: readonly number[]): number[] => [...values].sort((a, b) => a - b);

export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

/** Placed so that the next sample falls below the answer with this probability. 0 without samples. */
export function quantile(sorted: readonly number[], probability: number): number {
  const position = Math.min(Math.max(probability * (sorted.length + 1) - 1, 0), sorted.length - 1);
  const below = sorted[Math.floor(position)] ?? 0;
  return below + ((sorted[Math.ceil(position)] ?? 0) - below) * (position % 1);
}

/** The mean without the two extremes. Of two samples the lower, since outliers are slow. */
export function typical(values: readonly number[]): number {
  const sorted = ascending(values);
  return sorted.length <= 2 ? (sorted[0] ?? 0) : sum(sorted.slice(1, -1)) / (sorted.length - 2);
}

/** The median distance from the median, scaled to match a standard deviation. */
export function spread(values: readonly number[]): number {
  const middle = median(values);
  return 1.4826 * median(values.map((value) => Math.abs(value - middle)));
}

/** One sample far beyond all others is an outlier. Two are a pattern, and stay. */
export function dropOutlier(sorted: number[]): number[] {
  if (sorted.length < 3) return sorted;
  const middle = quantile(sorted, 0.5);
  const [second = 0, top = 0] = sorted.slice(-2);
  return top - middle > Math.max(4 * (second - middle), middle / 2) ? sorted.slice(0, -1) : sorted;
}

// Student's t with two degrees of freedom: its heavy tail expects more delay the longer a delay lasts.
const tailBelow = (z: number): number => 0.5 + z / (2 * Math.sqrt(2 + z * z));
const tailQuantile = (p: number): number => (2 * p - 1) / Math.sqrt(2 * p * (1 - p));

const MIN_SAMPLES = 7;
const MAX_PROBABILITY = 1 - 1e-12;

/**
 * How long a thing takes in all, given that it has already taken `elapsed`. Only the samples that took longer
 * still count. When they are too few to make a range, a smooth curve around the median makes up the number.
 */
export function outlook(samples: readonly number[], elapsed = 0): Quantiles {
  const sorted = dropOutlier(ascending(samples));
  const longer = sorted.filter((sample) => sample > elapsed);
  const middle = quantile(sorted, 0.5);
  const scale = Math.max(spread(sorted), Math.abs(middle) * (0.02 + 0.15 / Math.max(1, sorted.length)), 0.01);
  const passed = tailBelow((elapsed - middle) / scale);
  const missing = MIN_SAMPLES - longer.length;
  for (let index = 1; index <= missing; index++) {
    const probability = Math.min(passed + ((1 - passed) * index) / (missing + 1), MAX_PROBABILITY);
    longer.push(Math.max(elapsed, middle + scale * tailQuantile(probability)));
  }
  const all = ascending(longer);
  return (probability) => quantile(all, probability);
}
