// Comes before each job, so that no container is started with nothing to do, or to wait for the dbt lock.
import type { Platform } from "../ports/platform.ts";
import { takeDbtLock } from "../runs/dbt-lock.ts";
import { workCallSchema } from "./claims.ts";
import { openCall } from "./open-call.ts";
import { answerWithoutWork, lockHolderFor } from "./perform.ts";
import { workSpec } from "./registry.ts";

type Preparation =
  | { outcome: "not-needed" }
  | { outcome: "wait" }
  | { outcome: "start"; job_name: string; timeout_seconds: number };

export async function answer(platform: Platform, body: unknown): Promise<Preparation> {
  const { call, context } = await openCall(platform, workCallSchema, body);
  const spec = workSpec(call.step);
  if (await answerWithoutWork(context, spec, call.key)) return { outcome: "not-needed" };

  const other = spec.usesDbt
    ? await takeDbtLock(context.services, lockHolderFor(context, spec, call.key))
    : undefined;
  if (other) {
    context.log({ severity: "INFO", step: spec.name, message: `Waiting for another dbt: ${other.purpose}` });
    return { outcome: "wait" };
  }
  const timeoutSeconds = Math.ceil(context.job.dbt.timeout.ms / 1000) + spec.timeoutSeconds;
  return { outcome: "start", job_name: context.run.release.job_name, timeout_seconds: timeoutSeconds };
}
