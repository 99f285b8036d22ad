import { BLOCKING_CALLS } from "./calls.ts";
import { Refusal, raise, refuse, WorkflowError } from "./error.ts";
import { evaluate, withValueAt } from "./evaluate.ts";
import { checkCallDepth, countSteps, type Frame, setVariable, withInnerScope } from "./frame.ts";
import { LIMITS } from "./limits.ts";
import { runParallel, runTry } from "./recovery.ts";
import { Scope } from "./scope.ts";
import type { Action, ActionOf, Step } from "./syntax.ts";
import { asBoolean, asInteger, asList, toJson, type Value, type ValueMap, wrongType } from "./values.ts";

/** How control leaves a step, when not by falling through. */
export type Exit = { next: string } | { returned: Value } | undefined;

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

export async function runSteps(steps: Step[], frame: Frame): Promise<Exit> {
  let index = 0;
  for (let step = steps[0]; step; step = steps[index]) {
    const exit = await runStep(step, frame);
    if (exit && "returned" in exit) return exit;
    index = exit ? steps.findIndex((candidate) => candidate.name === exit.next) : index + 1;
    if (index < 0) return exit;
  }
  return undefined;
}

export async function runStep(step: Step, frame: Frame): Promise<Exit> {
  frame.run.signal.throwIfAborted();
  if (step.id) frame.run.host.visit?.(step.id);
  try {
    const exit = step.action && (await runAction(step.action, frame));
    if (exit || !step.next) return exit;
    countSteps(frame);
    return { next: step.next };
  } catch (error) {
    if (error instanceof WorkflowError) error.step ??= step.place;
    throw error instanceof Refusal ? error.at(step.place) : error;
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
