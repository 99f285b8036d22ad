// The scheduled time that a request to run means. A run that exists keeps its time when the schedule is moved.
import type { Schedule } from "../config/schedule.ts";
import type { RunTime } from "../config/vars.ts";
import { findRun } from "./job-state.ts";
import type { RunSelector } from "./request.ts";
import type { Services } from "./services.ts";
import { isOnlyTickOfDate, resolveTick } from "./ticks.ts";

export async function timeToRun(
  services: Services,
  schedule: Schedule,
  { job, run_date, scheduled_at }: RunSelector,
  nowMs: number,
): Promise<RunTime> {
  const onSchedule = (): RunTime => resolveTick(schedule, { run_date, scheduled_at }, nowMs);
  if (!services.resumesRuns) return onSchedule();
  const stored = async (wanted: Partial<RunTime>): Promise<RunTime | undefined> => {
    // A damaged record must not keep a later date from running. If it is this run's own, the run says so as it starts.
    const run = await findRun(services, { job, ...wanted }).catch(() => undefined);
    const hasCome = run && Date.parse(run.scheduled_at) <= nowMs;
    return hasCome ? { scheduled_at: run.scheduled_at, run_date: run.run_date } : undefined;
  };
  if (scheduled_at) return (await stored({ run_date, scheduled_at })) ?? onSchedule();

  const newest = await stored({});
  const latest = resolveTick(schedule, {}, nowMs);
  // The schedule was moved to a time or a zone in which the newest run's date is not due yet.
  if (
    newest &&
    (newest.scheduled_at > latest.scheduled_at || newest.run_date > latest.run_date) &&
    (run_date ?? newest.run_date) === newest.run_date
  )
    return newest;
  const tick = onSchedule();
  if (!newest || newest.run_date < tick.run_date || !isOnlyTickOfDate(schedule, tick)) return tick;
  return (await stored({ run_date: tick.run_date })) ?? tick;
}
