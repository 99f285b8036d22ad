// Ending a run from outside: on cancel, on Ctrl-C, for a newer run, or because its execution died.

import { contextOf } from "../runs/context.ts";
import { openHandles, type RunRecord, refOf } from "../runs/record.ts";
import type { Services } from "../runs/services.ts";
import { closeRun } from "./close.ts";
import { runStepAfterFinish } from "./step-after-finish.ts";

/** A job has ten seconds between SIGTERM and SIGKILL. */
const JOB_STOP_MS = 15_000;
const CHECK_EVERY_MS = 250;

/** Stops the jobs that the run left running. False when one of them is not yet known to have ended. */
export async function stopJobs({ jobs, clock }: Services, run: RunRecord): Promise<boolean> {
  const deadlineMs = clock.nowMs() + JOB_STOP_MS;
  const stopped = openHandles(run).map(async (handle) => {
    await jobs.cancel(handle);
    while ((await jobs.liveness(handle)) !== "ended") {
      if (clock.nowMs() > deadlineMs) return false;
      await clock.sleep(CHECK_EVERY_MS);
    }
    return true;
  });
  return (await Promise.all(stopped)).every(Boolean);
}

/** Stops the attempt that `run` shows, and returns the record as it is afterwards. Safe to repeat. */
export async function stopRun(
  services: Services,
  run: RunRecord,
  why: { status: "failed" | "cancelled"; reason: string },
): Promise<RunRecord> {
  const context = contextOf(services, refOf(run), run);
  // The owner is fenced off first, so that it starts nothing new while its jobs are being stopped.
  const isOurs = await context.update((draft) => {
    if (draft.ended_at !== null || draft.attempt !== run.attempt) return false;
    draft.halt = { ...why, bad_config: false, ...draft.halt, fenced: true };
    return true;
  });
  if (!isOurs) return context.run;
  await stopJobs(services, context.run);
  await closeRun(context);
  await services.executions.cancel(run.owner.execution);
  for (const step of ["alert", "summary"]) await runStepAfterFinish(context, step);
  return context.run;
}
