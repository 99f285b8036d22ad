import { setImmediate } from "node:timers/promises";
import type { Clock } from "../../functions/ports/clock.ts";

/** A clock that moves only when something sleeps, and then at once. Sleeps that overlap share their time. */
export function virtualClock(startMs: number): Clock {
  let nowMs = startMs;
  return {
    nowMs: () => nowMs,
    async sleep(ms, signal, options) {
      const wakeMs = options?.background ? nowMs : nowMs + Math.ceil(ms);
      await setImmediate(undefined, { signal });
      nowMs = Math.max(nowMs, wakeMs);
    },
  };
}
