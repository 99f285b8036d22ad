import { type JobSettings, jobSettings } from "../config/job-settings.ts";
import { configOf } from "../config/release.ts";
import type { Config } from "../config/schema.ts";
import { declaredSecrets } from "../config/secrets.ts";
import { redactor } from "../lib/secrets.ts";
import type { RunRecord, RunRef } from "./record.ts";
import { runServices } from "./run-services.ts";
import type { RunServices, Services } from "./services.ts";
import { type Change, readRun, requireOwner, updateRun } from "./update.ts";

/** A run, with the config that it keeps and the services of its mode. */
export interface RunContext extends RunServices {
  services: Services;
  ref: RunRef;
  /** As last read or written through this context. */
  readonly run: RunRecord;
  config: Config;
  job: JobSettings;
  update<T>(change: (run: RunRecord, tools: Change) => T): Promise<T>;
}

export function contextOf(given: Services, ref: RunRef, record: RunRecord): RunContext {
  let run = record;
  const config = configOf(run.release);
  const job = jobSettings(config, run.job);
  const redact = redactor(given.env, declaredSecrets(config));
  const log: Services["log"] = (entry) => given.log({ ...entry, message: redact(entry.message) });
  const services = { ...given, redact, log };
  return {
    ...runServices(services, run, config, job),
    services,
    ref,
    config,
    job,
    get run() {
      return run;
    },
    async update(change) {
      const updated = await updateRun(services, ref, change);
      run = updated.run;
      return updated.result;
    },
  };
}

/** Throws OwnershipLostError when `ref` names an execution that is not the owner. */
export async function openRun(services: Services, ref: RunRef): Promise<RunContext> {
  return contextOf(services, ref, requireOwner(await readRun(services, ref), ref));
}
