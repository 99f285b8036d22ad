// Deciding whether a call does its work, and recording how that ended. Any call can arrive twice.
import * as z from "zod";
import { isoTime } from "../ports/clock.ts";
import {
  buildCount,
  type RunRecord,
  runRefSchema,
  type StepAnswer,
  type StepResult,
} from "../runs/record.ts";
import type { Change } from "../runs/update.ts";
import type { WorkSpec } from "./step.ts";
import { beginStep, finishStep } from "./step-state.ts";

/** The body of a call about one piece of work. The workflow picks the key. */
export const workCallSchema = z.object({
  run: runRefSchema,
  step: z.string(),
  key: z.string().regex(/^[\w-]+$/),
});

export const IN_PROGRESS: StepAnswer = { status: "running", retry: false, blocks: false };
export const NOTHING_TO_DO: StepAnswer = { status: "skipped", retry: false, blocks: false };

/** How a piece of work ended. A `cause` tells a failure that cut it short from one that it reported itself. */
export interface StepOutcome extends StepResult {
  cause?: "never-began" | "transient" | "permanent" | "bad-config";
}

/** As a rerun's step: all that passes built tables on to their readers, without mailing or dropping anything. */
export const DOWNSTREAM = "downstream";
const DOWNSTREAM_STEPS = ["docs", "metabase-docs", "warm-caches", "compile-hightouch", "deploy-hightouch"];

/** Whether this attempt still has to run the step. A recorded success isn't repeated. */
export function isDue(spec: WorkSpec, run: RunRecord): boolean {
  const { step: only, replans } = run.request;
  if (only !== undefined && run.ended_at === null)
    return ["summary", ...(only === DOWNSTREAM ? DOWNSTREAM_STEPS : [only])].includes(spec.name);
  if (spec.again === "per-plan") return replans && run.plan?.attempt !== run.attempt;
  const state = run.steps[spec.name];
  if (spec.again === "always" || (state?.status !== "succeeded" && state?.status !== "warning")) return true;
  return spec.again === "per-build" && state.builds !== buildCount(run);
}

/** Takes the claim and returns nothing, or returns the answer for a call that has no work to do. */
export function claim(
  run: RunRecord,
  spec: WorkSpec,
  key: string,
  handle: string | undefined,
  tools: Change,
): StepAnswer | undefined {
  const earlier = run.claims[key];
  if (earlier?.answer) return earlier.answer;
  if (earlier) {
    if (earlier.expires_at === undefined || tools.now < earlier.expires_at) return IN_PROGRESS;
    return recordResult(
      run,
      spec,
      key,
      { status: "failed", detail: "It did not answer within its timeout.", cause: "transient" },
      tools,
    );
  }
  const expires_at = isoTime(Date.parse(tools.now) + spec.timeoutSeconds * 1000);
  run.claims[key] = handle ? { step: spec.name, handle } : { step: spec.name, expires_at };
  if (handle) run.invocations.push({ key, step: spec.name, started_at: tools.now });
  beginStep(run, spec.name, tools);
  return undefined;
}

/** The first ending of a key stands, so a job that was given up for lost can't start or report later. */
export function recordResult(
  run: RunRecord,
  spec: WorkSpec,
  key: string,
  { cause, ...result }: StepOutcome,
  tools: Change,
): StepAnswer {
  const earlier = run.claims[key];
  if (earlier?.answer) return earlier.answer;
  const blocks =
    spec.blocking === "when-cut-short"
      ? cause !== undefined
      : spec.blocking === true && result.status === "failed";
  const retry = cause === "never-began" || (cause === "transient" && !spec.unrepeatable);
  const answer = { status: result.status, retry, blocks };
  run.claims[key] = { ...earlier, step: spec.name, answer };
  finishStep(run, spec.name, result, tools);
  if (blocks && cause === "bad-config")
    run.halt ??= { status: "failed", reason: result.detail, fenced: false, bad_config: true };
  return answer;
}
