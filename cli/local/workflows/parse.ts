import { refuse, UnsupportedWorkflowError } from "./error.ts";
import { dottedName, type Expression, parseExpression, parseTemplate } from "./expression.ts";
import { LIMITS } from "./limits.ts";
import { fields, identifier, list, onlyEntry, optionalIdentifier } from "./shapes.ts";
import {
  type Action,
  type Assignment,
  DEFAULT_PREDICATE,
  type Retry,
  type Routine,
  type WorkflowStep,
} from "./syntax.ts";
import type { Value, ValueMap } from "./values.ts";

export interface ParseContext {
  routine: string;
  lines: Map<Value, number>;
  /** The ids handed out so far, across the workflow. */
  branches: string[];
  names: Set<string>;
}

/** Each kind of step, with the keys that may accompany it. */
const COMPANIONS: Record<Action["kind"], string[]> = {
  assign: ["next"],
  call: ["args", "result", "next"],
  switch: ["next"],
  for: ["next"],
  steps: ["next"],
  try: ["retry", "except", "next"],
  parallel: ["next"],
  raise: [],
  return: [],
};

export function parseRoutine(value: Value, context: ParseContext): Routine {
  const routine = fields(value, context.routine, ["steps"], ["params"]);
  const params = list(routine.get("params") ?? [], "params", 0).map((param) => {
    if (typeof param === "string") return { name: identifier(param, "a parameter") };
    const [name, fallback] = onlyEntry(param, "a parameter with a default");
    return { name: identifier(name, "a parameter"), fallback: parseTemplate(fallback) };
  });
  return { params, steps: parseSteps(routine.get("steps"), context) };
}

function claimName(name: string, context: ParseContext): string {
  if (["end", "break", "continue"].includes(name)) refuse(`"${name}" is reserved and can't name a step`);
  if (context.names.has(name)) refuse(`the name ${name} is used twice in ${context.routine}`);
  context.names.add(identifier(name, "a step's name"));
  return name;
}

function branchId(id: string, context: ParseContext): string {
  context.branches.push(id);
  return id;
}

function parseSteps(value: Value | undefined, context: ParseContext): WorkflowStep[] {
  return list(value, "steps").map((item) => {
    let place = `line ${context.lines.get(item)}`;
    try {
      const [name, body] = onlyEntry(item, "a step");
      const id = branchId(`${context.routine}.${name}`, context);
      place = `${place}, step ${id}`;
      return { name: claimName(name, context), id, ...parseBody(body, id, place, context) };
    } catch (error) {
      throw error instanceof UnsupportedWorkflowError ? error.at(place) : error;
    }
  });
}

function parseBody(value: Value | undefined, id: string, place: string, context: ParseContext): WorkflowStep {
  const kinds = Object.keys(COMPANIONS) as Action["kind"][];
  const kind = kinds.find((candidate) => value instanceof Map && value.has(candidate));
  const body = kind
    ? fields(value, `a step with ${kind}`, [kind], COMPANIONS[kind])
    : fields(value, "a step", ["next"], kinds);
  const action = kind && parseAction(kind, body, id, place, context);
  return { place, action, next: optionalIdentifier(body, "next") };
}

function parseAction(
  kind: Action["kind"],
  body: ValueMap,
  id: string,
  place: string,
  context: ParseContext,
): Action {
  const value = body.get(kind) ?? null;
  switch (kind) {
    case "assign":
      return { kind, assignments: list(value, "assign", 1, LIMITS.assignmentsPerStep).map(parseAssignment) };
    case "call": {
      const given = body.get("args") ?? new Map<string, Value>();
      if (!(given instanceof Map)) refuse("args must be a map");
      const args = new Map([...given].map(([name, arg]) => [name, parseTemplate(arg)]));
      return { kind, callee: String(value), args, result: optionalIdentifier(body, "result") };
    }
    case "switch": {
      const cases = list(value, "switch", 1, LIMITS.casesPerSwitch).map((item, index) => {
        if (!(item instanceof Map) || !item.has("condition")) refuse('a switch case needs "condition"');
        const caseId = branchId(`${id}:case${index + 1}`, context);
        const rest = new Map([...item].filter(([key]) => key !== "condition"));
        return {
          condition: template(item, "condition"),
          body: { id: caseId, ...parseBody(rest, caseId, place, context) },
        };
      });
      return { kind, cases };
    }
    case "for": {
      const over = value instanceof Map && value.has("range") ? "range" : "in";
      const loop = fields(value, "for", ["value", over, "steps"], ["index"]);
      const names = {
        value: identifier(loop.get("value"), "value"),
        index: optionalIdentifier(loop, "index"),
      };
      return {
        kind,
        ...names,
        over,
        source: template(loop, over),
        steps: parseSteps(loop.get("steps"), context),
      };
    }
    case "steps":
      return { kind, steps: parseSteps(value, context) };
    case "try":
      return parseTry(body, id, place, context);
    case "parallel":
      return parseParallel(value, context);
    default:
      return { kind, value: parseTemplate(value) };
  }
}

function template(map: ValueMap, key: string): Expression {
  return parseTemplate(map.get(key) ?? null);
}

function parseAssignment(item: Value): Assignment {
  const [text, value] = onlyEntry(item, "an assignment");
  const path: Expression[] = [];
  let target = parseExpression(text);
  for (; target.kind === "index"; target = target.target) path.unshift(target.key);
  if (target.kind !== "variable") refuse(`can't assign to ${text}`);
  return { name: target.name, path, value: parseTemplate(value) };
}

function parseTry(step: ValueMap, id: string, place: string, context: ParseContext): Action {
  const body = parseBody(step.get("try"), `${id}:try`, place, context);
  if (body.action?.kind === "for") refuse("for can't stand directly under try; wrap it in a named step");
  if (!step.has("retry") && !step.has("except")) refuse("try needs retry or except");
  const retry = step.has("retry") ? parseRetry(step.get("retry") ?? null) : undefined;
  if (!step.has("except")) return { kind: "try", body, retry };
  const handler = fields(step.get("except"), "except", ["steps"], ["as"]);
  const except = {
    id: branchId(`${id}:except`, context),
    as: optionalIdentifier(handler, "as"),
    steps: parseSteps(handler.get("steps"), context),
  };
  return { kind: "try", body, retry, except };
}

function parseRetry(value: Value): Retry {
  if (typeof value === "string") {
    if (dottedName(parseTemplate(value)) !== "http.default_retry")
      refuse(`the retry policy ${value} is not supported`);
    return {
      predicate: DEFAULT_PREDICATE,
      maxRetries: parseTemplate(5n),
      initialDelay: parseTemplate(1n),
      maxDelay: parseTemplate(60n),
      multiplier: parseTemplate(1.25),
    };
  }
  const retry = fields(value, "retry", ["predicate", "max_retries", "backoff"]);
  const backoff = fields(retry.get("backoff"), "backoff", ["initial_delay", "max_delay", "multiplier"]);
  return {
    predicate: dottedName(template(retry, "predicate")) ?? refuse("predicate must be ${a_subworkflow}"),
    maxRetries: template(retry, "max_retries"),
    initialDelay: template(backoff, "initial_delay"),
    maxDelay: template(backoff, "max_delay"),
    multiplier: template(backoff, "multiplier"),
  };
}

function parseParallel(value: Value, context: ParseContext): Action {
  const parallel = fields(value, "parallel", ["branches"], ["shared", "exception_policy"]);
  if ((parallel.get("exception_policy") ?? "continueAll") !== "continueAll") {
    refuse("exception_policy can only be continueAll");
  }
  const shared = list(parallel.get("shared") ?? [], "shared", 0).map((name) => identifier(name, "shared"));
  const branches = list(parallel.get("branches"), "branches", LIMITS.minBranches, LIMITS.maxBranches).map(
    (item) => {
      const [name, branch] = onlyEntry(item, "a branch");
      return {
        name: claimName(name, context),
        steps: parseSteps(fields(branch, "a branch", ["steps"]).get("steps"), context),
      };
    },
  );
  return { kind: "parallel", shared, branches };
}
