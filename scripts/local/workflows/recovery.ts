import { sleep } from "./calls.ts";
import { isCatchable, raise, WorkflowError } from "./error.ts";
import { evaluate } from "./evaluate.ts";
import { countSteps, type Frame, withInnerScope } from "./frame.ts";
import { LIMITS } from "./limits.ts";
import type { Variable } from "./scope.ts";
import { callRoutine, type Exit, runStep, runSteps } from "./steps.ts";
import { type ActionOf, DEFAULT_PREDICATE, type Retry } from "./syntax.ts";
import { asBoolean, asInteger, asNumber, fromJson } from "./values.ts";

export async function runTry({ body, retry, except }: ActionOf<"try">, frame: Frame): Promise<Exit> {
  const delayBefore = retry && schedule(retry, frame);
  for (let retries = 0; ; retries += 1) {
    const written = new Set<Variable>();
    try {
      countSteps(frame);
      return await runStep(body, { ...frame, attempts: [...frame.attempts, written] });
    } catch (error) {
      if (!isCatchable(error)) throw error;
      for (const variable of written) variable.leftOver = true;
      const delaySeconds = delayBefore?.(retries);
      if (retry && delaySeconds !== undefined && (await isRetryable(retry.predicate, error, frame))) {
        countSteps(frame);
        await sleep(delaySeconds, frame);
        continue;
      }
      if (!except) throw error;
      countSteps(frame);
      frame.run.host.visit?.(except.id);
      const inner = withInnerScope(frame);
      if (except.as) inner.scope.write(except.as, fromJson(error.payload));
      return runSteps(except.steps, inner);
    }
  }
}

/** The seconds to wait after this many retries, or nothing once they are spent. */
function schedule(retry: Retry, frame: Frame): (retries: number) => number | undefined {
  const most = asInteger(evaluate(retry.maxRetries, frame), "max_retries");
  const initial = asNumber(evaluate(retry.initialDelay, frame), "initial_delay");
  const longest = asNumber(evaluate(retry.maxDelay, frame), "max_delay");
  const multiplier = asNumber(evaluate(retry.multiplier, frame), "multiplier");
  if (Math.min(most, initial, longest, multiplier) < 0)
    raise("ValueError", "A retry policy can't be negative");
  return (retries) => (retries < most ? Math.min(initial * multiplier ** retries, longest) : undefined);
}

async function isRetryable(predicate: string, error: WorkflowError, frame: Frame): Promise<boolean> {
  if (predicate === DEFAULT_PREDICATE) {
    const { tags, code } = error.payload as { tags?: unknown; code?: number };
    if (!Array.isArray(tags)) return false;
    if (tags.includes("HttpError")) return [429, 502, 503, 504].includes(code ?? 0);
    return tags.some((tag) => ["ConnectionError", "ConnectionFailedError", "TimeoutError"].includes(tag));
  }
  countSteps(frame);
  const params = frame.run.workflow.routines.get(predicate)?.params ?? [];
  const args = new Map(params.map(({ name }) => [name, fromJson(error.payload)]));
  return asBoolean(await callRoutine(predicate, args, frame), "A predicate's result");
}

/** Every branch runs to its end, and their errors are then raised as one. */
export async function runParallel({ branches }: ActionOf<"parallel">, frame: Frame): Promise<undefined> {
  if (frame.parallelDepth >= LIMITS.parallelDepth) {
    raise("ParallelNestingError", `Parallel steps nest at most ${LIMITS.parallelDepth} deep`);
  }
  const failures: unknown[] = [];
  await frame.run.branchSlots.map(branches, async ({ name, steps }) => {
    try {
      await runSteps(steps, { ...withInnerScope(frame), parallelDepth: frame.parallelDepth + 1 });
    } catch (error) {
      if (isCatchable(error))
        failures.push({ id: name, error: { context: error.step, payload: error.payload } });
      else frame.run.abort(error);
    }
  });
  frame.run.signal.throwIfAborted();
  if (failures.length === 0) return;
  throw new WorkflowError({
    message: "One or more branches raised an unhandled error",
    tags: ["UnhandledBranchError", "RuntimeError"],
    truncated: false,
    branches: failures,
  });
}
