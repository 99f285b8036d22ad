import { raise } from "./error.ts";
import { evaluate } from "./evaluate.ts";
import type { Frame } from "./frame.ts";
import type { Retry } from "./syntax.ts";
import { asInteger, asNumber } from "./values.ts";

/** The seconds to wait after this many retries, or nothing once they are spent. */
export function retryDelays(retry: Retry, frame: Frame): (retries: number) => number | undefined {
  const most = asInteger(evaluate(retry.maxRetries, frame), "max_retries");
  const initial = asNumber(evaluate(retry.initialDelay, frame), "initial_delay");
  const longest = asNumber(evaluate(retry.maxDelay, frame), "max_delay");
  const multiplier = asNumber(evaluate(retry.multiplier, frame), "multiplier");
  if (Math.min(most, initial, longest, multiplier) < 0)
    raise("ValueError", "A retry policy can't be negative");
  return (retries) => (retries < most ? Math.min(initial * multiplier ** retries, longest) : undefined);
}
