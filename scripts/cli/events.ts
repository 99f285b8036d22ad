import type { Command } from "commander";
import { distinctInOrder, type EventRow } from "../../functions/ports/events.ts";
import { noRunMessage } from "../../functions/runs/job-state.ts";
import { formatDuration } from "../../functions/text.ts";
import { type Cli, print, type RunOptions, runCommand } from "./cli.ts";
import { lookUpRun } from "./look-up.ts";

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
      const logged = runDate ? await services.eventLog.read({ job, runDate }) : [];
      // The newest events may not have reached the log yet.
      const rows = distinctInOrder([...logged, ...(context?.run.outbox ?? [])]).filter(
        (row) => !scheduled_at || row.scheduled_at === scheduled_at,
      );
      print(cli, options, rows, () => (rows.length > 0 ? rows.map(eventLine) : [noRunMessage(selector)]));
    },
  );
}
