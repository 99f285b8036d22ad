// Comes before each job, so that no container is started with nothing to do, or to wait for the dbt lock.
import { isBackfill } from "../config/jobs.ts";
import type { Platform } from "../ports/platform.ts";
import { workCallSchema } from "../runner/claims.ts";
import { answerWithoutWork, lockHolderFor } from "../runner/perform.ts";
import type { WorkSpec } from "../runner/step.ts";
import { runToYieldTo } from "../runs/backfill.ts";
import type { RunContext } from "../runs/context.ts";
import { takeDbtLock } from "../runs/dbt-lock.ts";
import { workSpec } from "../steps/registry.ts";
import { openCall } from "./open-call.ts";

type Preparation =
  | { outcome: "not-needed" }
  | { outcome: "wait" }
  | { outcome: "start"; job_name: string; timeout_seconds: number };

export async function answer(platform: Platform, body: unknown): Promise<Preparation> {
  const { call, context } = await openCall(platform, workCallSchema, body);
  const spec = workSpec(call.step, context.config);
  if (await answerWithoutWork(context, spec, call.key)) return { outcome: "not-needed" };

  const obstacle = spec.usesDbt ? await acquireDbtLock(context, spec, call.key) : undefined;
  if (obstacle) {
    context.log({ severity: "INFO", step: spec.name, message: `Waiting for ${obstacle}` });
    return { outcome: "wait" };
  }
  const timeoutSeconds = Math.ceil(context.job.dbt.timeout.ms / 1000) + spec.timeoutSeconds;
  return { outcome: "start", job_name: context.run.release.job_name, timeout_seconds: timeoutSeconds };
}

/** Takes the dbt lock, or says what is in the way. */
async function acquireDbtLock(context: RunContext, spec: WorkSpec, key: string): Promise<string | undefined> {
  const { services, run, config } = context;
  const first = isBackfill(run.job) ? await runToYieldTo(services, config) : undefined;
  if (first) return `${first}, which goes before a backfill`;
  const other = await takeDbtLock(services, lockHolderFor(context, spec, key));
  return other && `another dbt: ${other.purpose}`;
}
