// The one place where a run's mode is looked at. Everything else is handed the services that it chose.

import type { JobSettings } from "../config/job-settings.ts";
import type { Config } from "../config/schema.ts";
import type { Gate } from "../config/waits.ts";
import type { Plan } from "../dbt/plan.ts";
import type { Clock } from "../ports/clock.ts";
import type { Dbt } from "../ports/dbt.ts";
import type { Log } from "../ports/log.ts";
import type { Platform } from "../ports/platform.ts";
import type { Store } from "../ports/store.ts";
import type { Warehouse } from "../ports/warehouse.ts";
import { readPlan } from "../runs/books.ts";
import { runId } from "../runs/keys.ts";
import { checkReadiness, type Probe } from "../runs/readiness.ts";
import type { Mode, RunRecord } from "../runs/record.ts";
import type { StepResult } from "../runs/step-state.ts";
import { type Redact, redactor } from "../secrets.ts";
import { compileOnly, withoutWaiting } from "./dry-run.ts";
import { eventsIn, storeUnder } from "./own-state.ts";
import { simulatedClock, simulatedServices } from "./simulate.ts";

/** A platform as one mode sees it. */
export interface Services extends Platform {
  mode: Mode;
  /** Holds the dbt lock. A dry run starts real dbt, so it shares the lock with real runs. */
  lockStore: Store;
  /** False where each run starts afresh, in place of the last one for its tick. */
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
  standIn(step: { name: string; external?: boolean }): Promise<StepResult | undefined>;
}

export function servicesFor(platform: Platform, mode: Mode): Services {
  const redact = redactor(platform.env);
  const log: Log = (entry) => platform.log({ ...entry, message: redact(entry.message) });
  const real = { ...platform, mode, redact, log, lockStore: platform.store, resumesRuns: true };
  if (mode === "prod") return real;
  const store = storeUnder(platform.store, `${mode}/`);
  const lockStore = mode === "simulate" ? store : platform.store;
  return { ...real, store, ...eventsIn(store), lockStore, resumesRuns: false, withholdsEffects: true };
}

export function clockOf(services: Services, run: RunRecord): Clock {
  return run.simulation ? simulatedClock(services.clock, run.scheduled_at, run.simulation) : services.clock;
}

export function runServices(
  services: Services,
  run: RunRecord,
  config: Config,
  job: JobSettings,
): RunServices {
  const clock = clockOf(services, run);
  const log: Log = (entry) => services.log({ run: runId(run), ...entry });
  if (services.mode === "simulate")
    return { clock, log, ...simulatedServices(services.store, clock, run, job) };

  let opened: Promise<Warehouse> | undefined;
  const warehouse = (): Promise<Warehouse> => (opened ??= services.warehouse(config));
  const plan = async (): Promise<Plan | undefined> =>
    run.plan ? readPlan(services.store, run, run.plan.attempt) : undefined;
  const real: RunServices = {
    clock,
    log,
    warehouse,
    dbt: services.dbt(job.dbt, run),
    probe: async (wait) => {
      const probe = await checkReadiness(wait, {
        run_date: run.run_date,
        scheduled_at: run.scheduled_at,
        timeZone: job.schedule.time_zone,
        warehouse,
        plan,
      });
      return { ...probe, detail: services.redact(probe.detail) };
    },
    standIn: async () => undefined,
  };
  return services.mode === "prod"
    ? real
    : { ...real, dbt: compileOnly(real.dbt), probe: withoutWaiting(real.probe) };
}
