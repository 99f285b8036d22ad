// Runs one piece of work, in a function or in a job: claim it, do it, record the result.

import { runsStep } from "../config/job-settings.ts";
import { DbtSession, type SessionOptions } from "../dbt/process/session.ts";
import { workspaceOf } from "../dbt/workspace.ts";
import { messageOf, PermanentError, UsageError } from "../lib/errors.ts";
import { maskFields } from "../lib/mask-fields.ts";
import type { JobProcess } from "../ports/compute.ts";
import type { Log } from "../ports/log.ts";
import type { RunContext } from "../runs/context.ts";
import { type LockHolder, releaseDbtLock, takeDbtLock } from "../runs/dbt-lock.ts";
import { artifactKey, invocationFolder, runId } from "../runs/keys.ts";
import type { StepAnswer } from "../runs/record.ts";
import { OwnershipLostError } from "../runs/update.ts";
import { claim, isDue, NOTHING_TO_DO, recordResult, type StepOutcome } from "./claims.ts";
import { effectsOf } from "./effects.ts";
import type { StepContext, WorkSpec } from "./step.ts";

/** The answer for work that is done, being done or not needed, with a skip recorded. Undefined when it has to run. */
export async function answerWithoutWork(
  context: RunContext,
  spec: WorkSpec,
  key: string,
): Promise<StepAnswer | undefined> {
  const { run, job } = context;
  if (run.claims[key]) return context.update((draft, tools) => claim(draft, spec, key, undefined, tools));
  if (!isDue(spec, run)) return NOTHING_TO_DO;
  const isLeftOut = spec.optional && !runsStep(job, spec.name);
  const reason = isLeftOut
    ? `The job ${job.name} does not list this step`
    : await (await spec.load()).step.skip?.(context);
  if (reason === undefined) return undefined;
  return context.update((draft, tools) =>
    recordResult(draft, spec, key, { status: "skipped", detail: reason }, tools),
  );
}

export function lockHolderFor({ run, ref }: RunContext, spec: WorkSpec, key: string): LockHolder {
  return {
    id: `${run.mode}/${runId(run)}/${key}`,
    purpose: `${spec.name} of ${runId(run)}`,
    execution: ref.execution,
  };
}

/** The folders where dbt's parse cache is kept for this run, and for the job's next run. */
export function parseCacheKeys({ run }: RunContext): { run: string; job: string } {
  return { run: artifactKey(run, "cache/"), job: `cache/parse/${run.job}/` };
}

export async function perform(
  context: RunContext,
  spec: WorkSpec,
  key: string,
  job?: JobProcess,
): Promise<StepAnswer> {
  const earlier = await context.update((run, tools) => claim(run, spec, key, job?.handle, tools));
  if (earlier) return earlier;
  const would: string[] = [];
  const ending = await attempt(stepContext(context, spec, key, would, job), spec, job).catch(failedOutcomeOf);
  const recorded: StepOutcome = maskFields({ ...ending, would }, context.services.redact);
  return context.update((run, tools) => recordResult(run, spec, key, recorded, tools));
}

async function attempt(
  context: StepContext,
  spec: WorkSpec,
  job: JobProcess | undefined,
): Promise<StepOutcome> {
  const work = async (): Promise<StepOutcome> =>
    (await context.simulatedResult(spec)) ?? (await spec.load()).step.run(context);
  if (!spec.usesDbt) return work();
  const holder = { ...lockHolderFor(context, spec, context.key), handle: job?.handle };
  const other = await takeDbtLock(context.services, holder);
  if (other)
    return { status: "failed", detail: `Another dbt is running: ${other.purpose}.`, cause: "never-began" };
  try {
    return await work();
  } finally {
    // The lock also falls free when this job ends, so failing to release it costs nothing.
    await releaseDbtLock(context.services, holder.id).catch(() => undefined);
  }
}

function failedOutcomeOf(error: unknown): StepOutcome {
  if (error instanceof OwnershipLostError) throw error;
  const failed = { status: "failed", detail: messageOf(error) } as const;
  if (error instanceof UsageError) return { ...failed, cause: "bad-config" };
  return { ...failed, cause: error instanceof PermanentError ? "permanent" : "transient" };
}

function stepContext(
  context: RunContext,
  spec: WorkSpec,
  key: string,
  would: string[],
  job: JobProcess | undefined,
): StepContext {
  const { services, dbt, clock } = context;
  const log: Log = (entry) => context.log({ step: spec.name, ...entry });
  // A function stops its work a little early, so that it still has time to record the failure.
  const signal = job?.signal ?? AbortSignal.timeout((spec.timeoutSeconds - 15) * 1000);
  const session: SessionOptions = {
    dbt,
    workspace: workspaceOf(context.job.dbt, context.run.backfill?.present ?? context.run, services),
    clock,
    log,
    signal,
    store: services.store,
    redact: services.redact,
    folder: invocationFolder(context.run, key),
    parseCacheKeys: Object.values(parseCacheKeys(context)),
    timeoutMs: context.job.dbt.timeout.ms,
  };
  return {
    ...context,
    ...effectsOf(context, would),
    get run() {
      return context.run;
    },
    name: spec.name,
    key,
    log,
    signal,
    withDbt: (work, overrides) => DbtSession.with({ ...session, ...overrides }, work),
  };
}
