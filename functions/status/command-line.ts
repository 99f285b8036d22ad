import { NIGHTLY } from "../config/jobs.ts";
import type { Schedule } from "../config/schedule.ts";
import { shellLine } from "../lib/text.ts";
import type { RunRecord } from "../runs/record.ts";
import { isOnlyTickOfDate } from "../runs/ticks.ts";

/** The exact command line that addresses a run, which need not exist yet. `flags` reach its pipeline. */
export function commandLine(
  command: string,
  run: Pick<RunRecord, "job" | "mode" | "run_date" | "scheduled_at">,
  schedule: Schedule,
  flags: string[],
): string {
  const words = [
    ...(isOnlyTickOfDate(schedule, run) ? ["--date", run.run_date] : ["--at", run.scheduled_at]),
    ...(run.job === NIGHTLY ? [] : ["--job", run.job]),
    ...(run.mode === "prod" ? [] : ["--mode", run.mode]),
    ...flags,
  ];
  return `sunup ${command} ${shellLine(words)}`;
}
