// A run's mode is looked at here and in run-services.ts alone. Everything else is handed the services that they chose.

import type { Gate } from "../config/waits.ts";
import { type Redact, redactor } from "../lib/secrets.ts";
import type { Clock } from "../ports/clock.ts";
import type { Dbt } from "../ports/dbt.ts";
import type { Log } from "../ports/log.ts";
import type { Platform } from "../ports/platform.ts";
import type { Store } from "../ports/store.ts";
import type { Probe, Warehouse } from "../ports/warehouse.ts";
import { eventsIn, storeUnder } from "./modes/own-state.ts";
import type { Mode, RunRecord, StepResult } from "./record.ts";

/** A platform as one mode sees it. */
export interface Services extends Platform {
  mode: Mode;
  /** Holds the dbt lock and the announcements. A dry run starts real dbt and makes real checks, so it shares them. */
  lockStore: Store;
  /** False where each run starts afresh, in place of the last one for its scheduled time. */
  resumesRuns: boolean;
  redact: Redact;
}

/** The services that also depend on one run's config and time. */
export interface RunServices {
  clock: Clock;
  log: Log;
  dbt: Dbt;
  warehouse(): Promise<Warehouse>;
  probe(wait: Gate): Promise<Probe>;
  /** What a step reports in place of doing its work, if anything. `external` work needs a service other than dbt. */
  simulatedResult(step: { name: string; external?: boolean }): Promise<StepResult | undefined>;
}

export function servicesFor(platform: Platform, mode: Mode): Services {
  const redact = redactor(platform.env);
  const log: Log = (entry) => platform.log({ ...entry, message: redact(entry.message) });
  const real = { ...platform, mode, redact, log, lockStore: platform.store, resumesRuns: true };
  if (mode === "prod") return real;
  const store = storeUnder(platform.store, `${mode}/`);
  const lockStore = mode === "simulate" ? store : platform.store;
  return { ...real, store, ...eventsIn(store), lockStore, resumesRuns: false, suppressEffects: true };
}

export function clockOf(services: Services, run: RunRecord): Clock {
  return run.simulation ? simulatedClock(services.clock, run.scheduled_at, run.simulation) : services.clock;
}

/** Starts at the run's scheduled time, and runs `pace` times as fast as the platform's clock. */
function simulatedClock(
  base: Clock,
  scheduledAt: string,
  { began_ms, pace }: { began_ms: number; pace: number },
): Clock {
  return {
    nowMs: () => Date.parse(scheduledAt) + Math.round((base.nowMs() - began_ms) * pace),
    sleep: (ms, ...rest) => base.sleep(ms / pace, ...rest),
  };
}
