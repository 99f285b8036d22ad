import type { Command } from "commander";
import { jobSettings } from "../../functions/config/job-settings.ts";
import { configOf } from "../../functions/config/release.ts";
import { formatDuration } from "../../functions/lib/text.ts";
import { distinctInOrder, type EventRow } from "../../functions/ports/events.ts";
import { noRunMessage } from "../../functions/runs/job-state.ts";
import { resolveTick } from "../../functions/runs/ticks.ts";
import { lookUpRun } from "./pipeline/look-up.ts";
import { type Cli, print, type RunOptions, runCommand } from "./shared/cli.ts";

function eventLine({ occurred_at, step, status, duration_ms, metadata }: EventRow): string {
  const took = duration_ms ? ` (${formatDuration(duration_ms)})` : "";
  return `${occurred_at}  ${step.padEnd(17)} ${status.padEnd(9)}  ${String(metadata.detail ?? "").split("\n")[0]}${took}`;
}

export function registerEvents(program: Command, cli: Cli): void {
  runCommand(program, "events", "list a run date's rows of workflow_run_events").action(
    async (options: RunOptions) => {
      const { services, selector, context } = await lookUpRun(cli, options);
      const { job, scheduled_at } = selector;
      const runDate = context?.run.run_date ?? selector.run_date;
      // Manual runs and drift checks are filed under the latest scheduled time, whether or not it has a run.
      const { schedule } = jobSettings(configOf(await services.currentRelease()), job);
      const latest = selector.run_date ?? resolveTick(schedule, {}, services.clock.nowMs()).run_date;
      const dates = [...new Set([runDate ?? latest, latest])];
      const logged = (
        await Promise.all(dates.map((date) => services.eventLog.read({ job, runDate: date })))
      ).flat();
      // The newest events may not have reached the log yet.
      const rows = distinctInOrder([...logged, ...(context?.run.outbox ?? [])]).filter(
        (row) => !scheduled_at || row.scheduled_at === scheduled_at,
      );
      print(cli, options, rows, () => (rows.length > 0 ? rows.map(eventLine) : [noRunMessage(selector)]));
    },
  );
}
