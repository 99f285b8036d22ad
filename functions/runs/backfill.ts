// A backfill is a job of its own, with one run per date. So it resumes, retries and locks like any night.

import { createHash } from "node:crypto";
import { DateTime } from "luxon";
import { jobNames, jobSettings } from "../config/job-settings.ts";
import { BACKFILL_PREFIX } from "../config/jobs.ts";
import { configOf, type Release } from "../config/release.ts";
import type { Config } from "../config/schema.ts";
import type { RunTime } from "../config/vars.ts";
import { UsageError } from "../lib/errors.ts";
import { formatNumber } from "../lib/text.ts";
import { readJobState } from "./job-state.ts";
import { runId } from "./keys.ts";
import type { Backfill } from "./request.ts";
import type { Services } from "./services.ts";
import { readRun } from "./update.ts";

/** All dates run in one execution, which must stay far from Workflows' step limit. */
export const MAX_BACKFILL_DATES = 200;

export function datesBetween(from: string, to: string): string[] {
  const first = DateTime.fromISO(from, { zone: "utc" });
  const days = DateTime.fromISO(to, { zone: "utc" }).diff(first, "days").days + 1;
  if (days < 1) throw new UsageError(`The backfill ends (${to}) before it begins (${from}).`);
  if (days > MAX_BACKFILL_DATES) {
    throw new UsageError(
      `${from} to ${to} is ${formatNumber(days)} dates, past the limit of ${MAX_BACKFILL_DATES}. Split the range.`,
    );
  }
  return Array.from({ length: days }, (_, day) => String(first.plus({ days: day }).toISODate()));
}

/** The same request gives the same name, which is how it resumes. Another label makes it a new backfill. */
export function backfillJobName(backfill: Backfill, label = ""): string {
  const { dates, base_job, select, exclude } = backfill;
  const identity = JSON.stringify([
    dates[0],
    dates.at(-1),
    base_job,
    select.toSorted(),
    exclude.toSorted(),
    label,
    // Only when set, so that a backfill begun before these options existed keeps its name.
    ...(backfill.force ? ["force"] : []),
    ...(backfill.missing ? [dates, backfill.last_run_at] : []),
  ]);
  return BACKFILL_PREFIX + createHash("sha256").update(identity).digest("hex").slice(0, 8);
}

/** As in workflow.yaml: a backfilled date has no scheduled time, so midnight stands for it. */
export function backfillTime(run_date: string): RunTime {
  return { run_date, scheduled_at: `${run_date}T00:00:00.000Z` };
}

/** Names the run that follows the last date. Its run date is the current one, which may change before a resume. */
export const lastRunAt = (lastDate: string): string => `${lastDate}T23:59:00.000Z`;

export function releaseForBackfill(release: Release, backfill: Backfill): Release {
  const { vars } = jobSettings(configOf(release), backfill.base_job).dbt;
  // A snapshot records the present, so running it for a past date would write false history.
  const exclude = [...backfill.exclude, "resource_type:snapshot"];
  const { selector: _selector, ...dbt } = Object(release.config.dbt);
  return {
    ...release,
    config: {
      ...release.config,
      dbt: { ...dbt, vars, select: backfill.select, exclude, full_refresh: false },
    },
  };
}

/** A scheduled run that has work to do, and that a backfill therefore lets go first. */
export async function runToYieldTo(services: Services, config: Config): Promise<string | undefined> {
  for (const job of jobNames(config)) {
    const { turn: slot } = await readJobState(services, job);
    const run = slot && (await readRun(services, { job, scheduled_at: slot.scheduled_at }));
    if (run?.status === "running" && (await services.executions.liveness(run.owner.execution)) !== "ended")
      return runId(run);
  }
  return undefined;
}
