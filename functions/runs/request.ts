// The commands that concern one run, and the request that the workflow is started with.

import * as z from "zod";
import { selectorTerm } from "../config/dbt.ts";
import { isBackfill, NIGHTLY } from "../config/jobs.ts";
import { calendarDate, flag, instant, listOf, name, oneOf, text } from "../config/values.ts";
import type { RunTime } from "../config/vars.ts";
import type { Env } from "../lib/env.ts";
import { UsageError } from "../lib/errors.ts";
import { rawScenarioSchema } from "../simulation/scenario.ts";
import { modeFromEnv } from "./modes/choose.ts";
import { backfillSchema, MODES, type Mode, triggerSchema } from "./record.ts";

/** The keys by which any command names a run. */
export const runSelectorKeys = {
  job: name.prefault(NIGHTLY),
  run_date: calendarDate.optional(),
  scheduled_at: instant.optional(),
  mode: oneOf(MODES).optional(),
};

export type RunSelector = z.output<z.ZodObject<typeof runSelectorKeys>>;

/** Who sent a command, and when. */
export interface Origin {
  by: string;
  publishedAt: string;
  /** Tells apart two commands typed in the same millisecond, which would otherwise pass for one delivered twice. */
  id?: string;
  /** Sent by Cloud Scheduler, which never resumes a run. */
  fromScheduler: boolean;
  /** Typed on the machine that carries it out, by somebody who could as well start dbt themselves. */
  fromTerminal?: boolean;
  /** The sender doesn't see the workflow's result, so `start` stores its answer. */
  keepsAnswer?: boolean;
}

export const reason = text.max(1000, "must be at most 1,000 characters.");

export const runCommandSchema = z.strictObject({
  ...runSelectorKeys,
  rebuild: listOf(selectorTerm).prefault([]),
  changed: flag.optional(),
  scenario: rawScenarioSchema.optional(),
});

export type Backfill = z.output<typeof backfillSchema>;

/** The workflow's argument. Keys are only ever added, since a function may be newer than the execution that calls it. */
export const runRequestSchema = z.object({
  job: z.string(),
  scheduled_at: z.string(),
  run_date: z.string(),
  mode: z.enum(MODES).optional(),
  by: z.string(),
  published_at: z.string(),
  from_scheduler: z.boolean(),
  rebuild: z.array(z.string()).default([]),
  /** Build what was edited, also in a run that has succeeded. */
  changed: z.boolean().optional(),
  scenario: z.unknown().optional(),
  backfill: backfillSchema.optional(),
  trigger: triggerSchema.optional(),
  /** Go ahead only if the run has had this many attempts, so that sunup's own requests take effect once. */
  at_attempt: z.number().optional(),
  /** Store what `start` answers, for the site to show. */
  keeps_answer: z.boolean().optional(),
  /** Run only this step again. */
  step: z.string().optional(),
  /** Stop waiting for this source or gate. */
  release: z.object({ source: z.string(), reason: z.string() }).optional(),
});

export type RunRequest = z.output<typeof runRequestSchema>;

export async function requestToRun(
  command: z.output<typeof runCommandSchema>,
  origin: Origin,
  env: Env,
  timeIn: (mode: Mode) => Promise<RunTime & Pick<RunRequest, "trigger">>,
): Promise<RunRequest> {
  const { job, rebuild, changed, scenario } = command;
  if (isBackfill(job))
    throw new UsageError(`${job} is a backfill. To resume it, repeat its sunup backfill command.`);
  const mode = command.mode ?? (scenario ? "simulate" : modeFromEnv(env));
  if (scenario && mode !== "simulate")
    throw new UsageError(`A scenario needs the mode simulate, not ${mode}.`);
  const { run_date, scheduled_at, trigger } = await timeIn(mode ?? "prod");
  return {
    ...requestFor({ job, run_date, scheduled_at, mode }, origin),
    trigger,
    rebuild,
    changed,
    scenario,
  };
}

export function requestFor(
  run: Pick<RunRequest, "job" | "scheduled_at" | "run_date" | "mode">,
  origin: Origin,
): RunRequest {
  const { job, scheduled_at, run_date, mode } = run;
  const sender = { by: origin.by, published_at: origin.publishedAt, from_scheduler: origin.fromScheduler };
  return {
    job,
    scheduled_at,
    run_date,
    mode,
    rebuild: [],
    ...sender,
    ...(origin.keepsAnswer && { keeps_answer: true }),
  };
}
