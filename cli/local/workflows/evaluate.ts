import { isCatchable, raise, refuse } from "./error.ts";
import type { Expression } from "./expression.ts";
import { checkCallDepth, countSteps, type Frame } from "./frame.ts";
import { applyOperator } from "./operators.ts";
import { LIBRARY } from "./stdlib.ts";
import { asBoolean, asInteger, asList, asString, type Value } from "./values.ts";

export function evaluate(expression: Expression, frame: Frame): Value {
  switch (expression.kind) {
    case "literal":
      return expression.value;
    case "variable":
      return frame.scope.read(expression.name);
    case "list":
      return expression.items.map((item) => evaluate(item, frame));
    case "map":
      return new Map(
        expression.entries.map(([key, item]) => [
          asString(evaluate(key, frame), "A map key"),
          evaluate(item, frame),
        ]),
      );
    case "index":
      return lookUp(evaluate(expression.target, frame), evaluate(expression.key, frame));
    case "call": {
      const args = expression.args.map((arg) => evaluate(arg, frame));
      if (expression.name.includes(".")) {
        checkCallDepth(frame);
        countSteps(frame);
      }
      const library = LIBRARY.get(expression.name) ?? refuse(`${expression.name} is not supported`);
      return library.apply(args, frame.run.host);
    }
    case "unary": {
      const operand = evaluate(expression.operand, frame);
      if (expression.operator === "-") return applyOperator("-", 0n, operand);
      return !asBoolean(operand, "The operand of not");
    }
    case "binary": {
      const { operator, right } = expression;
      const left = evaluate(expression.left, frame);
      if (operator === "and" || operator === "or") return applyLogic(operator, left, right, frame);
      return applyOperator(operator, left, evaluate(right, frame));
    }
  }
}

/** Evaluates both sides, so that an expression means the same whether or not Google short-circuits. */
function applyLogic(operator: "and" | "or", leftValue: Value, right: Expression, frame: Frame): boolean {
  const left = asBoolean(leftValue, `The left operand of ${operator}`);
  const decided = left === (operator === "or");
  try {
    const value = asBoolean(evaluate(right, frame), `The right operand of ${operator}`);
    return decided ? left : value;
  } catch (error) {
    if (!decided || !isCatchable(error)) throw error;
    return refuse(
      `the right operand of "${operator}" works only if it is short-circuited (${error.message})`,
    );
  }
}

function lookUp(target: Value, key: Value): Value {
  if (target instanceof Map) {
    const found = target.get(asString(key, "A map key"));
    return found === undefined ? raise("KeyError", `Key not found: ${key}`) : found;
  }
  const found = asList(target, `The value that [${key}] is read from`)[asInteger(key, "A list index")];
  return found === undefined ? raise("IndexError", `List index out of range: ${key}`) : found;
}

/** A copy of `target` with `value` at `path`. */
export function withValueAt(target: Value, [key, ...rest]: Value[], value: Value): Value {
  if (key === undefined) return value;
  if (target instanceof Map && rest.length === 0)
    return new Map(target).set(asString(key, "A map key"), value);
  const item = withValueAt(lookUp(target, key), rest, value);
  return target instanceof Map
    ? new Map(target).set(String(key), item)
    : asList(target, "The assigned value").with(Number(key), item);
}
