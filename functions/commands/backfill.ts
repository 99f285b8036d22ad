import * as z from "zod";
import { selectorTerm } from "../config/dbt.ts";
import { jobSettings } from "../config/job-settings.ts";
import { configOf } from "../config/release.ts";
import type { Config } from "../config/schema.ts";
import { calendarDate, listOf, text } from "../config/values.ts";
import { UsageError } from "../lib/errors.ts";
import { backfillJobName, backfillTime, datesBetween } from "../runs/backfill.ts";
import { modeFromEnv } from "../runs/modes/choose.ts";
import { type Backfill, requestFor, runSelectorKeys } from "../runs/request.ts";
import { tickAt } from "../runs/ticks.ts";
import { defineCommand } from "./command.ts";

export const backfillCommandSchema = z.strictObject({
  job: runSelectorKeys.job,
  mode: runSelectorKeys.mode,
  from: calendarDate,
  to: calendarDate,
  select: listOf(selectorTerm).refine((terms) => terms.length > 0, "must name what to build."),
  exclude: listOf(selectorTerm).prefault([]),
  label: text.max(200).optional(),
});

export function resolveBackfill(
  command: z.output<typeof backfillCommandSchema>,
  config: Config,
  nowMs: number,
): { job: string; backfill: Backfill } {
  const { from, to, select, exclude } = command;
  const today = tickAt(jobSettings(config, command.job).schedule, nowMs).run_date;
  if (to > today) throw new UsageError(`${to} is in the future. A backfill can reach up to ${today}.`);
  const backfill = { dates: datesBetween(from, to), base_job: command.job, select, exclude };
  return { job: backfillJobName(backfill, command.label), backfill };
}

export const backfill = defineCommand(backfillCommandSchema, async (platform, command, origin) => {
  const resolved = resolveBackfill(
    command,
    configOf(await platform.currentRelease()),
    Date.parse(origin.publishedAt),
  );
  const { job } = resolved;
  const mode = command.mode ?? modeFromEnv(platform.env);
  const request = requestFor({ job, mode, ...backfillTime(command.from) }, origin);
  const execution = await platform.executions.start({ ...request, backfill: resolved.backfill });
  return { message: `Started ${job}, from ${command.from} to ${command.to}.`, execution, data: { job } };
});
