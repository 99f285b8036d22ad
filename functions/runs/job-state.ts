// What is known about a job across its runs, in one small document, so that nothing has to list its history.
import * as z from "zod";
import { jobSettings } from "../config/job-settings.ts";
import { configOf } from "../config/release.ts";
import { UsageError } from "../lib/errors.ts";
import { type DocumentOf, defineFormat, readDocument, updateDocument } from "../store/documents.ts";
import { futureRuns, isInFuture, storedTicks } from "./future-runs.ts";
import type { RunRecord } from "./record.ts";
import type { RunSelector } from "./request.ts";
import type { Services } from "./services.ts";
import { readRun } from "./update.ts";

export const jobStateFormat = defineFormat(1, {
  /** The execution that holds the job's slot. A job has one run under way at a time. */
  turn: z.object({ scheduled_at: z.string(), execution: z.string() }).nullable(),
  /** The latest scheduled time that has held the slot. */
  newest: z.string().nullable(),
  last_built_date: z.string().nullable(),
  /** The latest scheduled time for which the job has built anything. */
  last_built_at: z.string().optional(),
  /** The `created_at` of each run that was found before its time had come. */
  future_runs: z.array(z.string()).optional(),
});

export type JobState = DocumentOf<typeof jobStateFormat>;

const keyOf = (job: string): string => `jobs/${job}.json`;
const emptyJobState = (): JobState => ({ turn: null, newest: null, last_built_date: null });
const latestOf = (a: string | null | undefined, b: string): string => (a && a > b ? a : b);

export async function readJobState(services: Services, job: string): Promise<JobState> {
  const stored = (await readDocument(services.store, keyOf(job), jobStateFormat)) ?? emptyJobState();
  return isInFuture(services, job, stored.newest) ? withoutFutureRuns(services, job, stored) : stored;
}

/** Also once its time has come. The run for that time then takes its place. */
export function isFutureRun({ future_runs = [] }: JobState, run: RunRecord): boolean {
  return future_runs.includes(run.created_at);
}

/** The state as the job's other runs have left it. */
async function withoutFutureRuns(services: Services, job: string, stored: JobState): Promise<JobState> {
  const found = (await futureRuns(services, job)).map(({ created_at }) => created_at);
  const future_runs = [...new Set([...(stored.future_runs ?? []), ...found])];
  const state: JobState = { ...emptyJobState(), turn: stored.turn, future_runs };
  for (const scheduled_at of (await listTicks(services, job)).reverse()) {
    const run = await readRun(services, { job, scheduled_at });
    if (!run || isFutureRun(state, run)) continue;
    state.newest ??= scheduled_at;
    if (run.ledger.some(({ kind }) => kind === "build"))
      return { ...state, last_built_date: run.run_date, last_built_at: scheduled_at };
  }
  return state;
}

/** Takes the slot unless it has changed hands since `seen` was read. */
export async function acquireJobSlot(
  services: Services,
  job: string,
  seen: JobState,
  slot: NonNullable<JobState["turn"]>,
): Promise<boolean> {
  const state = await updateDocument(
    services.store,
    keyOf(job),
    jobStateFormat,
    (current = emptyJobState()) => {
      if (current.turn?.execution !== seen.turn?.execution) return undefined;
      const known = isInFuture(services, job, current.newest) ? seen : current;
      return { ...known, turn: slot, newest: latestOf(known.newest, slot.scheduled_at) };
    },
  );
  return state?.turn?.execution === slot.execution;
}

export async function noteBuilt(services: Services, run: RunRecord): Promise<void> {
  await updateDocument(services.store, keyOf(run.job), jobStateFormat, (current = emptyJobState()) => ({
    ...current,
    last_built_date: latestOf(current.last_built_date, run.run_date),
    last_built_at: latestOf(current.last_built_at, run.scheduled_at),
  }));
}

/** The scheduled times that have a run, or that still have artifacts, oldest first. Future ones are left out. */
export async function listTicks(
  services: Services,
  job: string,
  area: "runs" | "artifacts" = "runs",
): Promise<string[]> {
  return (await storedTicks(services, job, area)).filter((tick) => !isInFuture(services, job, tick));
}

/** The run that a command names. With no date, the job's newest. */
export async function findRun(
  services: Services,
  { job, run_date, scheduled_at }: RunSelector,
): Promise<RunRecord | undefined> {
  const read = async (tick: string): Promise<RunRecord | undefined> => {
    const run = await readRun(services, { job, scheduled_at: tick });
    return run_date && run?.run_date !== run_date ? undefined : run;
  };
  const likeliest = scheduled_at ?? (await readJobState(services, job)).newest;
  const found = likeliest ? await read(likeliest) : undefined;
  if (found) return found;
  // Refuses a mistyped job, which would otherwise look like one that never ran.
  jobSettings(configOf(await services.currentRelease()), job);
  if (scheduled_at) return undefined;

  // By what is stored and not by the schedule, which may have changed since. No zone is a day or more from UTC.
  const isNear = (tick: string): boolean =>
    !run_date || Math.abs(Date.parse(tick.slice(0, 10)) - Date.parse(run_date)) <= 86_400_000;
  for (const tick of (await listTicks(services, job)).filter(isNear).reverse()) {
    const run = await read(tick);
    if (run) return run;
  }
  return undefined;
}

export function noRunMessage({ job, run_date, scheduled_at }: RunSelector): string {
  const when = scheduled_at ?? run_date;
  return `The job ${job} has no run ${when ? `for ${when}` : "yet"}.`;
}

export async function requireRun(services: Services, selector: RunSelector): Promise<RunRecord> {
  const run = await findRun(services, selector);
  if (!run) throw new UsageError(noRunMessage(selector));
  return run;
}
