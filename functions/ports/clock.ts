import { setTimeout } from "node:timers/promises";

export interface Clock {
  nowMs(): number;
  /** Rejects when the signal aborts. A `background` sleep holds up no other work, so it moves no virtual clock. */
  sleep(ms: number, signal?: AbortSignal, options?: { background: boolean }): Promise<void>;
}

export const systemClock: Clock = {
  nowMs: () => Date.now(),
  sleep: (ms, signal) => setTimeout(ms, undefined, { signal }),
};

export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}
