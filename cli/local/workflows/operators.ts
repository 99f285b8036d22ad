import { raise, refuse, WorkflowError } from "./error.ts";
import { asList, asNumber, asString, isNumber, typeOf, type Value } from "./values.ts";

/** Every binary operator but `and` and `or`. */
export function applyOperator(operator: string, left: Value, right: Value): Value {
  if (operator === "==") return equals(left, right);
  if (operator === "!=") return !equals(left, right);
  if (operator === "in") return contains(right, left);
  if (operator === "+" && (typeof left === "string" || typeof right === "string")) {
    if (typeof left === "string" && typeof right === "string") return left + right;
    refuse(`${typeOf(left)} + ${typeOf(right)} may fail on Google; convert with string() first`);
  }
  const a = asNumber(left, `The left operand of ${operator}`);
  const b = asNumber(right, `The right operand of ${operator}`);
  if (operator === "<") return a < b;
  if (operator === "<=") return a <= b;
  if (operator === ">") return a > b;
  if (operator === ">=") return a >= b;
  const result = calculate(operator, a, b);
  if (operator === "/" || typeof left === "number" || typeof right === "number") return result;
  return Number.isSafeInteger(result) ? BigInt(result) : refuse("integers past 2^53 are not supported");
}

function calculate(operator: string, a: number, b: number): number {
  if (operator === "+") return a + b;
  if (operator === "-") return a - b;
  if (operator === "*") return a * b;
  if (b === 0) {
    throw new WorkflowError({ message: "Division by zero", tags: ["ZeroDivisionError", "ArithmeticError"] });
  }
  if (operator === "/") return a / b;
  if (operator === "//") return Math.floor(a / b);
  return a < 0 || b < 0 ? refuse("Google doesn't document the sign of % on negative numbers") : a % b;
}

function equals(left: Value, right: Value): boolean {
  if (left === null || right === null) return left === right;
  if (typeof left === "object" || typeof right === "object")
    refuse("comparing lists or maps is not supported");
  if (isNumber(left) && isNumber(right)) return Number(left) === Number(right);
  if (typeof left !== typeof right) raise("TypeError", `Can't compare ${typeOf(left)} with ${typeOf(right)}`);
  return left === right;
}

function contains(container: Value, item: Value): boolean {
  if (container instanceof Map) return container.has(asString(item, "A map key"));
  return asList(container, "The right operand of in").some((candidate) => equals(candidate, item));
}
