import { setTimeout } from "node:timers/promises";

export interface Clock {
  nowMs(): number;
  /** Rejects when the signal aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

export const systemClock: Clock = {
  nowMs: () => Date.now(),
  sleep: (ms, signal) => setTimeout(ms, undefined, { signal }),
};

export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}
