// Where a run stands in time, and how its results reach the record of dates.
import { isBackfill } from "../../config/jobs.ts";
import { loadBuildState } from "../build-state.ts";
import { contextOf, type RunContext } from "../context.ts";
import { readJobState } from "../job-state.ts";
import { readInvocationResults } from "../merged-results.ts";
import { type RunRecord, refOf } from "../record.ts";
import type { Services } from "../services.ts";
import { readRun } from "../update.ts";
import { readDates, type TargetDates, updateDates } from "./record.ts";
import { noteResults, noteSuccesses } from "./results.ts";

/** Dry runs and simulations change no table, so they have no dates to record. */
export const keepsDates = ({ run }: RunContext): boolean => run.mode === "prod";

/** Whether the run is for a date before the one that the warehouse stands at. */
export async function isPastRun({ run, services }: RunContext): Promise<boolean> {
  if (isBackfill(run.job)) return run.backfill?.present === undefined;
  return run.run_date < ((await readJobState(services, run.job)).last_built_date ?? "");
}

export async function newestRun(services: Services, job: string): Promise<RunRecord | undefined> {
  const { newest } = await readJobState(services, job);
  return newest ? readRun(services, { job, scheduled_at: newest }) : undefined;
}

/** The record, with the results of the last dbt process in it, also if its job was killed. */
export async function settleDates(services: Services, target: string | undefined): Promise<TargetDates> {
  const { store } = services;
  const dates = await readDates(store, target);
  if (!dates.building) return dates;
  const { run: name, key } = dates.building;
  const run = await readRun(services, name);
  const state = run && (await loadBuildState(store, { ...run, claims: {} }));
  const invocation = state?.ledger.invocations.find((candidate) => candidate.key === key);
  const rows = (await readInvocationResults(store, name, key))?.results ?? [];
  return updateDates(store, target, (current) => {
    if (run && state && invocation) {
      const { config, job } = contextOf(services, refOf(run), run);
      const settings = { runDate: run.run_date, fullRefresh: job.dbt.full_refresh, retry: config.retry };
      noteResults(current, { ...state, ...settings, invocation, rows });
      noteSuccesses(current, state.plan, state.ledger, run.run_date);
    }
    current.building = null;
  });
}
