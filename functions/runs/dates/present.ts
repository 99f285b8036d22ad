// A backfill ends with one run for the current date. This says which date that is, and whether the run is needed.
import { jobSettings } from "../../config/job-settings.ts";
import { configOf } from "../../config/release.ts";
import type { Config } from "../../config/schema.ts";
import type { RunTime } from "../../config/vars.ts";
import { backfillTime } from "../backfill.ts";
import { readPlan } from "../build-state.ts";
import { findRun, readJobState } from "../job-state.ts";
import type { Backfill, RunRequest } from "../request.ts";
import type { Services } from "../services.ts";
import { latestTickMs, tickAt } from "../ticks.ts";
import { readRun } from "../update.ts";
import { readDates } from "./record.ts";

/** The time that the job last built, unless the backfill has gone beyond it. */
export async function presentOf(services: Services, config: Config, backfill: Backfill): Promise<RunTime> {
  const { schedule } = jobSettings(config, backfill.base_job);
  const { last_built_date } = await readJobState(services, backfill.base_job);
  const latest = tickAt(schedule, latestTickMs(schedule, services.clock.nowMs()));
  const built = last_built_date && last_built_date < latest.run_date ? last_built_date : latest.run_date;
  const last = backfill.dates.at(-1) ?? "";
  if (last > built) return last === latest.run_date ? latest : backfillTime(last);
  const run = await findRun(services, { job: backfill.base_job, run_date: built });
  return run ? { run_date: built, scheduled_at: run.scheduled_at } : latest;
}

/** A backfill that was begun before sunup told dated models from others goes on with its whole selection. */
export async function buildsAll(services: Services, job: string, { dates }: Backfill): Promise<boolean> {
  const first = dates[0] && (await readRun(services, { job, ...backfillTime(dates[0]) }));
  return first ? (first.backfill?.builds_all ?? first.backfill === undefined) : false;
}

/** Completes a backfill's request. Undefined for a last run that has nothing to build. */
export async function completeRequest(
  services: Services,
  request: RunRequest,
): Promise<RunRequest | undefined> {
  const { backfill, job } = request;
  if (!backfill) return request;
  const builds_all = await buildsAll(services, job, backfill);
  if (request.scheduled_at !== backfill.last_run_at)
    return { ...request, backfill: { ...backfill, builds_all } };
  if (builds_all) return undefined;

  const date = backfill.dates.at(-1);
  const before = date ? await readRun(services, { job, ...backfillTime(date) }) : undefined;
  if (before?.plan) {
    const plan = await readPlan(services.store, before, before.plan.attempt);
    const { unrestored } = await readDates(services.store, plan.target);
    const isLeft = before.backfill?.built_last?.some((id) => unrestored[id]);
    const isDone = (await readRun(services, request))?.status === "succeeded";
    const restoresOthers = backfill.missing && Object.keys(unrestored).length > 0;
    if (!isLeft && !restoresOthers && (isDone || !before.backfill?.built_last?.length)) return undefined;
  }
  const present = await presentOf(services, configOf(await services.currentRelease()), backfill);
  return { ...request, run_date: present.run_date, backfill: { ...backfill, present } };
}
