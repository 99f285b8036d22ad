import * as z from "zod";
import { selectorTerm } from "../config/dbt.ts";
import { jobSettings } from "../config/job-settings.ts";
import { configOf } from "../config/release.ts";
import type { Config } from "../config/schema.ts";
import { calendarDate, flag, listOf, text } from "../config/values.ts";
import { datesIn, union } from "../dbt/dates/spans.ts";
import { UsageError } from "../lib/errors.ts";
import { count } from "../lib/text.ts";
import {
  backfillJobName,
  backfillTime,
  datesBetween,
  lastRunAt,
  MAX_BACKFILL_DATES,
} from "../runs/backfill.ts";
import { readJobDates } from "../runs/dates/missing.ts";
import { modeFromEnv } from "../runs/modes/choose.ts";
import { hasData } from "../runs/record.ts";
import { type Backfill, requestFor, runSelectorKeys } from "../runs/request.ts";
import { type Services, servicesFor } from "../runs/services.ts";
import { tickAt } from "../runs/ticks.ts";
import { readRun } from "../runs/update.ts";
import { defineCommand } from "./command.ts";

export const backfillCommandSchema = z
  .strictObject({
    job: runSelectorKeys.job,
    mode: runSelectorKeys.mode,
    from: calendarDate.optional(),
    to: calendarDate.optional(),
    select: listOf(selectorTerm)
      .refine((terms) => terms.length > 0, "must name what to build.")
      .optional(),
    exclude: listOf(selectorTerm).prefault([]),
    label: text.max(200).optional(),
    missing: flag.optional(),
    force: flag.optional(),
  })
  .superRefine((command, context) => {
    for (const key of ["from", "to", "select"] as const) {
      if ((command[key] === undefined) === Boolean(command.missing)) continue;
      const message = command.missing
        ? "can't go with missing, which finds the dates and models by itself."
        : "is required, unless missing is given.";
      context.addIssue({ code: "custom", path: [key], message });
    }
  });

type BackfillCommand = z.output<typeof backfillCommandSchema>;

export const NOTHING_MISSING = "No dated model lacks a date, and no table is left to restore.";

export interface ResolvedBackfill {
  job: string;
  backfill: Backfill;
  /** How many missing dates are past the limit, and so left to the next backfill. */
  beyondLimit: number;
}

async function findMissing(
  services: Services,
  config: Config,
  job: string,
): Promise<Pick<Backfill, "dates" | "select">> {
  const { models, unrestored } = await readJobDates(services, config, job);
  const incomplete = models.filter(({ lacking }) => lacking.length > 0);
  return {
    dates: datesIn(union(...incomplete.map(({ toFill }) => toFill))),
    select: [
      ...incomplete.map(({ name }) => `${name}+`),
      ...Object.values(unrestored).map(({ name }) => name),
    ],
  };
}

/** Undefined when it is to build what is missing, and nothing is. */
export async function resolveBackfill(
  services: Services,
  command: BackfillCommand,
  config: Config,
  nowMs: number,
): Promise<ResolvedBackfill | undefined> {
  const { from = "", to = "", exclude, missing, force } = command;
  const today = tickAt(jobSettings(config, command.job).schedule, nowMs).run_date;
  if (to > today) throw new UsageError(`${to} is in the future. A backfill can reach up to ${today}.`);
  const { dates: all, select } = missing
    ? await findMissing(services, config, command.job)
    : { dates: datesBetween(from, to), select: command.select ?? [] };
  if (select.length === 0) return undefined;
  const dates = all.slice(0, MAX_BACKFILL_DATES);
  const last_run_at = lastRunAt(dates.at(-1) ?? today);
  const backfill = { dates, base_job: command.job, select, exclude, missing, force, last_run_at };
  let job = backfillJobName(backfill, command.label);
  // Dates that are missing again after a finished backfill need a new one.
  const last = missing ? dates.at(-1) : undefined;
  while (last && hasData((await readRun(services, { job, ...backfillTime(last) }))?.status ?? "failed"))
    job = backfillJobName(backfill, job);
  return { job, backfill, beyondLimit: all.length - dates.length };
}

export const beyondLimitNote = ({ beyondLimit }: ResolvedBackfill): string =>
  beyondLimit > 0
    ? ` Run it again for the ${count(beyondLimit, "date")} past the limit of ${MAX_BACKFILL_DATES}.`
    : "";

export const backfill = defineCommand(backfillCommandSchema, async (platform, command, origin) => {
  const mode = command.mode ?? modeFromEnv(platform.env);
  const config = configOf(await platform.currentRelease());
  const resolved = await resolveBackfill(
    servicesFor(platform, "prod"),
    command,
    config,
    Date.parse(origin.publishedAt),
  );
  if (!resolved) return { message: NOTHING_MISSING };
  const { job } = resolved;
  const { dates, last_run_at = "" } = resolved.backfill;
  const request = requestFor({ job, mode, ...backfillTime(dates[0] ?? last_run_at.slice(0, 10)) }, origin);
  const execution = await platform.executions.start({ ...request, backfill: resolved.backfill });
  const what = dates.length > 0 ? `from ${dates[0]} to ${dates.at(-1)}` : "to restore the present";
  return { message: `Started ${job}, ${what}.${beyondLimitNote(resolved)}`, execution, data: { job } };
});
