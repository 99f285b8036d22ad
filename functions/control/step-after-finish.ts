import { answerWithoutWork, perform } from "../runner/perform.ts";
import type { RunContext } from "../runs/context.ts";
import { hasFailedStep, type StepAnswer } from "../runs/record.ts";
import { workSpec } from "../steps/registry.ts";

/** Runs a step for a run that has ended, once per attempt and try. Its failure degrades a run that had succeeded. */
export async function runStepAfterFinish(
  context: RunContext,
  name: string,
  tryNumber = 1,
): Promise<StepAnswer> {
  const spec = workSpec(name);
  const key = `${context.run.attempt}-afterwards-${name}-${tryNumber}`;
  const answer = (await answerWithoutWork(context, spec, key)) ?? (await perform(context, spec, key));
  await context.update((run, { emit }) => {
    if (run.status !== "succeeded" || !hasFailedStep(run)) return;
    run.status = "degraded";
    emit({
      type: "run.changed",
      step: name,
      status: "degraded",
      detail: `${name} failed after the run had finished`,
    });
  });
  return answer;
}
