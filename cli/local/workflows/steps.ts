import { BLOCKING_CALLS, sleep } from "./calls.ts";
import { isCatchable, raise, refuse, UnsupportedWorkflowError, WorkflowError } from "./error.ts";
import { evaluate, withValueAt } from "./evaluate.ts";
import type { Exit } from "./frame.ts";
import { checkCallDepth, countSteps, type Frame, setVariable, withInnerScope } from "./frame.ts";
import { LIMITS } from "./limits.ts";
import { retryDelays } from "./retry-delays.ts";
import type { Variable } from "./scope.ts";
import { Scope } from "./scope.ts";
import type { Action, ActionOf, WorkflowStep } from "./syntax.ts";
import { DEFAULT_PREDICATE } from "./syntax.ts";
import {
  asBoolean,
  asInteger,
  asList,
  fromJson,
  toJson,
  type Value,
  type ValueMap,
  wrongType,
} from "./values.ts";

export async function callRoutine(name: string, args: ValueMap, caller: Frame): Promise<Value> {
  checkCallDepth(caller);
  const routine = caller.run.workflow.routines.get(name) ?? refuse(`there is no subworkflow ${name}`);
  const scope = new Scope(caller.scope, { seesOuter: false });
  const frame = { ...caller, scope, callDepth: caller.callDepth + 1, attempts: [] };
  for (const { name: param, fallback } of routine.params) {
    scope.write(param, fallback && !args.has(param) ? evaluate(fallback, frame) : (args.get(param) ?? null));
  }
  const exit = await runSteps(routine.steps, frame);
  return exit && "returned" in exit ? exit.returned : null;
}

export async function runSteps(steps: WorkflowStep[], frame: Frame): Promise<Exit> {
  let index = 0;
  for (let step = steps[0]; step; step = steps[index]) {
    const exit = await runStep(step, frame);
    if (exit && "returned" in exit) return exit;
    index = exit ? steps.findIndex((candidate) => candidate.name === exit.next) : index + 1;
    if (index < 0) return exit;
  }
  return undefined;
}

export async function runStep(step: WorkflowStep, frame: Frame): Promise<Exit> {
  frame.run.signal.throwIfAborted();
  if (step.id) frame.run.host.visit?.(step.id);
  try {
    const exit = step.action && (await runAction(step.action, frame));
    if (exit || !step.next) return exit;
    countSteps(frame);
    return { next: step.next };
  } catch (error) {
    if (error instanceof WorkflowError) error.step ??= step.place;
    throw error instanceof UnsupportedWorkflowError ? error.at(step.place) : error;
  }
}

async function runAction(action: Action, frame: Frame): Promise<Exit> {
  if (action.kind === "steps") return runSteps(action.steps, frame);
  countSteps(frame, 1, action.kind === "assign" ? action.assignments.length : 1);
  switch (action.kind) {
    case "assign":
      for (const { name, path, value } of action.assignments) {
        const keys = path.map((key) => evaluate(key, frame));
        setVariable(
          frame,
          name,
          withValueAt(keys.length > 0 ? frame.scope.read(name) : null, keys, evaluate(value, frame)),
        );
      }
      return undefined;
    case "call":
      return runCall(action, frame);
    case "switch": {
      const chosen = action.cases.find(({ condition }) =>
        asBoolean(evaluate(condition, frame), "A condition"),
      );
      return chosen && runStep(chosen.body, frame);
    }
    case "for":
      return runLoop(action, frame);
    case "try":
      return runTry(action, frame);
    case "parallel":
      return runParallel(action, frame);
    case "return":
      return { returned: evaluate(action.value, frame) };
    case "raise": {
      const error = evaluate(action.value, frame);
      if (typeof error !== "string" && !(error instanceof Map))
        wrongType("A raised value", "a string or a map", error);
      throw new WorkflowError(toJson(error));
    }
  }
}

async function runCall({ callee, args, result }: ActionOf<"call">, frame: Frame): Promise<undefined> {
  checkCallDepth(frame);
  const values = new Map([...args].map(([name, arg]) => [name, evaluate(arg, frame)]));
  const builtIn = BLOCKING_CALLS.get(callee);
  const value = await (builtIn ? builtIn.perform(values, frame) : callRoutine(callee, values, frame));
  if (result) setVariable(frame, result, value);
}

async function runLoop(loop: ActionOf<"for">, frame: Frame): Promise<Exit> {
  const source = asList(evaluate(loop.source, frame), loop.over);
  for (const [index, item] of (loop.over === "range" ? expandRange(source) : source).entries()) {
    countSteps(frame);
    const inner = withInnerScope(frame);
    inner.scope.write(loop.value, item);
    if (loop.index) inner.scope.write(loop.index, BigInt(index));
    const exit = await runSteps(loop.steps, inner);
    if (!exit) continue;
    if ("returned" in exit || exit.next === "end") return exit;
    if (exit.next === "break") break;
  }
  return undefined;
}

function expandRange(bounds: Value[]): Value[] {
  const [first, last, extra] = bounds.map((bound) => asInteger(bound, "A range's bound"));
  if (first === undefined || last === undefined || extra !== undefined)
    raise("ValueError", "A range is [first, last]");
  // No loop outlives the step limit, so the rest of a longer range is never needed.
  return Array.from({ length: Math.min(last - first + 1, LIMITS.steps) }, (_, offset) =>
    BigInt(first + offset),
  );
}

async function runTry({ body, retry, except }: ActionOf<"try">, frame: Frame): Promise<Exit> {
  const delayBefore = retry && retryDelays(retry, frame);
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
async function runParallel({ branches }: ActionOf<"parallel">, frame: Frame): Promise<undefined> {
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
