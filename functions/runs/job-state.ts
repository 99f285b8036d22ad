// What is known about a job across its runs, in one small document, so that nothing has to list its history.
import * as z from "zod";
import { jobSettings } from "../config/job-settings.ts";
import { configOf } from "../config/release.ts";
import { UsageError } from "../lib/errors.ts";
import { type DocumentOf, defineFormat, readDocument, updateDocument } from "../store/documents.ts";
import { scheduledAtOf } from "./keys.ts";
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
});

export type JobState = DocumentOf<typeof jobStateFormat>;

const keyOf = (job: string): string => `jobs/${job}.json`;
const emptyJobState = (): JobState => ({ turn: null, newest: null, last_built_date: null });
const latestOf = (a: string | null, b: string): string => (a !== null && a > b ? a : b);

export async function readJobState(services: Services, job: string): Promise<JobState> {
  return (await readDocument(services.store, keyOf(job), jobStateFormat)) ?? emptyJobState();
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
      return { ...current, turn: slot, newest: latestOf(current.newest, slot.scheduled_at) };
    },
  );
  return state?.turn?.execution === slot.execution;
}

export async function noteBuilt(services: Services, run: RunRecord): Promise<void> {
  await updateDocument(services.store, keyOf(run.job), jobStateFormat, (current = emptyJobState()) => ({
    ...current,
    last_built_date: latestOf(current.last_built_date, run.run_date),
  }));
}

/** The scheduled times that have a run, or that still have artifacts, oldest first. */
export async function listTicks(
  services: Services,
  job: string,
  area: "runs" | "artifacts" = "runs",
): Promise<string[]> {
  return (await services.store.folders(`${area}/${job}/`)).map(scheduledAtOf);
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
