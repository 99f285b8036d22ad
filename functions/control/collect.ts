// Answers for work whose own call brought no answer: every job, and a function that couldn't be reached.
import * as z from "zod";
import type { Platform } from "../ports/platform.ts";
import { claim, IN_PROGRESS, isDue, NOTHING_TO_DO, recordResult, workCallSchema } from "../runner/claims.ts";
import { lockHolderFor } from "../runner/perform.ts";
import { releaseDbtLock } from "../runs/dbt-lock.ts";
import type { StepAnswer } from "../runs/record.ts";
import { workSpec } from "../steps/registry.ts";
import { describeCallError } from "./call-error.ts";
import { openCall } from "./open-call.ts";

const collectCallSchema = workCallSchema.extend({ error: z.unknown().optional() });

export async function answer(platform: Platform, body: unknown): Promise<StepAnswer> {
  const { call, context } = await openCall(platform, collectCallSchema, body);
  const { key, error } = call;
  const spec = workSpec(call.step, context.config);
  const seen = context.run.claims[key];
  if (!seen && !isDue(spec, context.run)) return NOTHING_TO_DO;
  if (seen?.handle && !seen.answer && (await platform.jobs.liveness(seen.handle)) !== "ended")
    return IN_PROGRESS;

  const why = error ? ` ${context.services.redact(describeCallError(error))}` : "";
  const result = await context.update((run, tools) => {
    const current = run.claims[key];
    if (!current)
      return recordResult(
        run,
        spec,
        key,
        { status: "failed", detail: `It never started.${why}`, cause: "never-began" },
        tools,
      );
    // A function's claim runs out by itself, and a job that claimed the work since we looked is alive.
    if (!current.handle || !seen) return claim(run, spec, key, undefined, tools) ?? IN_PROGRESS;
    return recordResult(
      run,
      spec,
      key,
      { status: "failed", detail: `Its job ended without a result.${why}`, cause: "transient" },
      tools,
    );
  });
  if (spec.usesDbt && result.status !== "running")
    await releaseDbtLock(context.services, lockHolderFor(context, spec, key).id);
  return result;
}
