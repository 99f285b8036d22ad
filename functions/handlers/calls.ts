// The two ways in: an HTTP call from the workflow, and a job execution.
import { parseInput } from "../config/problems.ts";
import { controlSpec } from "../control/registry.ts";
import { messageOf, PermanentError, UsageError } from "../lib/errors.ts";
import { redactor } from "../lib/secrets.ts";
import type { JobProcess } from "../ports/compute.ts";
import type { Platform } from "../ports/platform.ts";
import { workCallSchema } from "../runner/claims.ts";
import { answerWithoutWork, perform } from "../runner/perform.ts";
import { openRun } from "../runs/context.ts";
import { servicesFor } from "../runs/services.ts";
import { OwnershipLostError } from "../runs/update.ts";
import { workSpec } from "../steps/registry.ts";

export interface HttpAnswer {
  code: number;
  body: object;
}

/** Never throws. The workflow retries a 500, and ends quietly on a 410. */
export async function handleCall(platform: Platform, name: string, body: unknown): Promise<HttpAnswer> {
  try {
    return { code: 200, body: await answerCall(platform, name, body) };
  } catch (error) {
    const message = redactor(platform.env)(messageOf(error));
    if (error instanceof OwnershipLostError) return { code: 410, body: { error: message } };
    if (error instanceof UsageError) return { code: 400, body: { error: message } };
    if (error instanceof PermanentError) return { code: 422, body: { error: message } };
    platform.log({ severity: "ERROR", message, step: name });
    return { code: 500, body: { error: message } };
  }
}

async function answerCall(platform: Platform, name: string, body: unknown): Promise<object> {
  const control = controlSpec(name);
  if (control) return (await control.load()).answer(platform, body);
  const spec = workSpec(name);
  const { run, key } = parseInput(`The call to ${name}`, workCallSchema, body);
  const context = await openRun(servicesFor(platform, run.mode), run);
  return (await answerWithoutWork(context, spec, key)) ?? perform(context, spec, key);
}

/** The body of the job. Its result goes to the store, since a job returns nothing. */
export async function runJob(platform: Platform, request: unknown, job: JobProcess): Promise<void> {
  if ("task" in Object(request)) return (await import("./task.ts")).runTask(platform, request, job);
  const { run, step, key } = parseInput("The job's request", workCallSchema, request);
  try {
    const context = await openRun(servicesFor(platform, run.mode), run);
    await perform(context, workSpec(step, context.config), key, job);
  } catch (error) {
    if (!(error instanceof OwnershipLostError)) throw error;
  }
}
