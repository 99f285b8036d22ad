import { BLOCKING_CALLS } from "./calls.ts";
import { refuse, UnsupportedWorkflowError } from "./error.ts";
import { type Expression, operandsOf } from "./expression.ts";
import { LIMITS } from "./limits.ts";
import { checkKeys } from "./shapes.ts";
import { LIBRARY } from "./stdlib.ts";
import { type Action, type ActionOf, DEFAULT_PREDICATE, type Routine, type WorkflowStep } from "./syntax.ts";

/** What a step may read, write and jump to. */
interface View {
  routines: Map<string, Routine>;
  /** The variables set so far, in reading order. */
  variables: Set<string>;
  readOnly: Set<string>;
  targets: string[];
  parallelDepth: number;
}

/** Refuses what would fail Google's deploy: unknown names, bad jumps, and writes that aren't shared. */
export function checkRoutine(routine: Routine, routines: Map<string, Routine>): void {
  const view: View = {
    routines,
    variables: new Set(),
    readOnly: new Set(),
    targets: ["end"],
    parallelDepth: 0,
  };
  for (const { fallback } of routine.params) if (fallback) checkExpression(fallback, view);
  for (const { name } of routine.params) declareNew(name, view);
  checkSteps(routine.steps, view);
}

function checkSteps(steps: WorkflowStep[], outer: View): void {
  const view = { ...outer, targets: [...outer.targets, ...steps.flatMap((step) => step.name ?? [])] };
  for (const step of steps) {
    try {
      if (step.action) checkAction(step.action, view);
      if (step.next && !view.targets.includes(step.next)) {
        refuse(
          `next: ${step.next} can't be reached from here; no jump enters a block, or leaves a loop or branch`,
        );
      }
    } catch (error) {
      throw error instanceof UnsupportedWorkflowError ? error.at(step.place) : error;
    }
  }
}

function checkAction(action: Action, view: View): void {
  switch (action.kind) {
    case "assign":
      for (const { name, path, value } of action.assignments) {
        for (const part of [...path, value]) checkExpression(part, view);
        if (path.length > 0) checkVisible(name, view);
        declare(name, view);
      }
      break;
    case "call":
      checkCall(action, view);
      break;
    case "switch":
      for (const { condition, body } of action.cases) {
        checkExpression(condition, view);
        checkSteps([body], view);
      }
      break;
    case "for": {
      checkExpression(action.source, view);
      const targets = ["break", "continue", ...(view.parallelDepth === 0 ? ["end"] : [])];
      const inner = { ...innerScope(view), targets };
      for (const name of [action.value, action.index]) if (name) declareNew(name, inner);
      checkSteps(action.steps, inner);
      break;
    }
    case "steps":
      checkSteps(action.steps, view);
      break;
    case "try":
      checkTry(action, view);
      break;
    case "parallel":
      checkParallel(action, view);
      break;
    default:
      if (action.kind === "return" && view.parallelDepth > 0)
        refuse("return is not allowed in a parallel branch");
      checkExpression(action.value, view);
  }
}

function checkCall({ callee, args, result }: ActionOf<"call">, view: View): void {
  const params = view.routines.get(callee)?.params;
  const signature =
    BLOCKING_CALLS.get(callee) ??
    (params && {
      required: params.filter((param) => !param.fallback).map((param) => param.name),
      optional: params.filter((param) => param.fallback).map((param) => param.name),
    });
  if (!signature)
    refuse(`call: ${callee} is not supported${LIBRARY.has(callee) ? "; use it in an expression" : ""}`);
  checkKeys([...args.keys()], `the args of ${callee}`, signature.required, signature.optional);
  for (const arg of args.values()) checkExpression(arg, view);
  if (result) declare(result, view);
}

function checkTry({ body, retry, except }: ActionOf<"try">, view: View): void {
  if (retry) {
    const { predicate, ...numbers } = retry;
    if (predicate !== DEFAULT_PREDICATE && view.routines.get(predicate)?.params.length !== 1) {
      refuse(`the predicate ${predicate} must be ${DEFAULT_PREDICATE} or a subworkflow with one parameter`);
    }
    for (const number of Object.values(numbers)) checkExpression(number, view);
  }
  checkSteps([body], view);
  if (!except) return;
  const inner = innerScope(view);
  if (except.as) declareNew(except.as, inner);
  checkSteps(except.steps, inner);
}

function checkParallel({ shared, branches }: ActionOf<"parallel">, view: View): void {
  if (view.parallelDepth >= LIMITS.parallelDepth)
    refuse(`parallel steps nest at most ${LIMITS.parallelDepth} deep`);
  for (const name of shared) {
    checkVisible(name, view);
    declare(name, view);
  }
  const readOnly = new Set([...view.variables].filter((name) => !shared.includes(name)));
  for (const { steps } of branches) {
    checkSteps(steps, {
      ...innerScope(view),
      readOnly,
      targets: ["continue"],
      parallelDepth: view.parallelDepth + 1,
    });
  }
}

function checkExpression(expression: Expression, view: View): void {
  if (expression.kind === "variable") checkVisible(expression.name, view);
  if (expression.kind === "call") {
    const { name, args } = expression;
    if (BLOCKING_CALLS.has(name) || view.routines.has(name))
      refuse(`${name} needs a call step, not an expression`);
    const { arity } = LIBRARY.get(name) ?? refuse(`the function ${name} is not supported`);
    if (!arity.includes(args.length))
      refuse(`${name} takes ${arity.join(" or ")} arguments, not ${args.length}`);
  }
  for (const operand of operandsOf(expression)) checkExpression(operand, view);
}

function innerScope(view: View): View {
  return { ...view, variables: new Set(view.variables) };
}

function checkVisible(name: string, view: View): void {
  if (view.variables.has(name)) return;
  refuse(`${name} is not in scope; a name first set in for, except or a branch ends with it`);
}

function declare(name: string, view: View): void {
  if (view.readOnly.has(name)) refuse(`${name} is set in a parallel branch, so it must be listed in shared`);
  // Google resolves these before variables, or the other way round; it doesn't say which.
  if (
    view.routines.has(name) ||
    ["sys", "http", "map", "list", "json", "math", "googleapis"].includes(name)
  ) {
    refuse(`the variable ${name} would hide a subworkflow or a library module`);
  }
  view.variables.add(name);
}

function declareNew(name: string, view: View): void {
  if (view.variables.has(name)) refuse(`${name} would hide a variable of the same name`);
  declare(name, view);
}
