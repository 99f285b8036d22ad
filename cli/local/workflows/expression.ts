import { refuse } from "./error.ts";
import { LIMITS } from "./limits.ts";
import type { Value } from "./values.ts";

export type Expression =
  | { kind: "literal"; value: Value }
  | { kind: "variable"; name: string }
  | { kind: "list"; items: Expression[] }
  | { kind: "map"; entries: [Expression, Expression][] }
  | { kind: "index"; target: Expression; key: Expression }
  | { kind: "call"; name: string; args: Expression[] }
  | { kind: "unary"; operator: string; operand: Expression }
  | { kind: "binary"; operator: string; left: Expression; right: Expression };

const TOKEN = /\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|\w+|\/\/|[<>=!]=|\S)/g;
/** Loosest first. `not` binds tighter than all of them. */
const PRECEDENCE = [
  ["or"],
  ["and"],
  ["==", "!=", "<", "<=", ">", ">=", "in"],
  ["+", "-"],
  ["*", "/", "//", "%"],
];
const CONSTANTS = new Map<string, Value>([
  ["true", true],
  ["false", false],
  ["null", null],
]);
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", r: "\r", '"': '"', "'": "'", "\\": "\\" };

export function isName(text: string): boolean {
  return /^[A-Za-z_]\w*$/.test(text) && !CONSTANTS.has(text) && !["and", "or", "not", "in"].includes(text);
}

/** Any YAML value, in which a string may be one whole `${…}`. */
export function parseTemplate(value: Value): Expression {
  if (Array.isArray(value)) return { kind: "list", items: value.map(parseTemplate) };
  if (value instanceof Map) {
    return {
      kind: "map",
      entries: [...value].map(([key, item]) => [parseTemplate(key), parseTemplate(item)]),
    };
  }
  if (typeof value !== "string" || !value.includes("${")) return { kind: "literal", value };
  const text = value.trimEnd();
  if (!text.startsWith("${") || !text.endsWith("}")) {
    refuse(`interpolation inside text is not supported; make all of "${text}" one quoted expression`);
  }
  return parseExpression(text.slice(2, -1));
}

export function parseExpression(text: string): Expression {
  if (text.length > LIMITS.expressionLength) {
    refuse(`an expression of ${text.length} characters passes the limit of ${LIMITS.expressionLength}`);
  }
  const tokens = [...text.matchAll(TOKEN)].map((match) => match[1] as string);

  function unexpected(token: string | undefined): never {
    if (token === "{") refuse(`a map literal is not allowed in an expression: ${text}`);
    if (token === "}") refuse(`interpolation inside text is not supported: ${text}`);
    return refuse(`unexpected ${token ?? "end"} in the expression ${text}`);
  }

  function accept(token: string): boolean {
    return tokens[0] === token && tokens.shift() !== undefined;
  }

  function closedBy<T>(closer: string, parsed: T): T {
    return accept(closer) ? parsed : unexpected(tokens[0]);
  }

  function binary(level = 0): Expression {
    const operators = PRECEDENCE[level];
    if (!operators) return unary();
    let left = binary(level + 1);
    while (operators.includes(tokens[0] ?? "")) {
      left = { kind: "binary", operator: tokens.shift() as string, left, right: binary(level + 1) };
    }
    return left;
  }

  function unary(): Expression {
    const operator = ["not", "-"].find(accept);
    return operator ? { kind: "unary", operator, operand: unary() } : postfix();
  }

  function postfix(): Expression {
    let target = primary();
    for (;;) {
      if (accept(".")) {
        const key = tokens.shift();
        if (!key || !isName(key)) unexpected(key);
        target = { kind: "index", target, key: { kind: "literal", value: key } };
      } else if (accept("[")) {
        target = { kind: "index", target, key: closedBy("]", binary()) };
      } else if (accept("(")) {
        target = { kind: "call", name: dottedName(target) ?? unexpected("("), args: items(")") };
      } else {
        return target;
      }
    }
  }

  function items(closer: string): Expression[] {
    if (accept(closer)) return [];
    const parsed = [binary()];
    while (accept(",")) parsed.push(binary());
    return closedBy(closer, parsed);
  }

  function primary(): Expression {
    const token = tokens.shift() ?? unexpected(undefined);
    if (token === "(") return closedBy(")", binary());
    if (token === "[") return { kind: "list", items: items("]") };
    if (isName(token)) return { kind: "variable", name: token };
    const value = literal(token);
    return value === undefined ? unexpected(token) : { kind: "literal", value };
  }

  const expression = binary();
  return tokens.length > 0 ? unexpected(tokens[0]) : expression;
}

function literal(token: string): Value | undefined {
  if (/^\d+$/.test(token)) return BigInt(token);
  if (/^\d/.test(token)) return Number(token);
  if (!/^["']./s.test(token)) return CONSTANTS.get(token);
  return token
    .slice(1, -1)
    .replace(
      /\\(.)/g,
      (sequence, letter) => ESCAPES[letter] ?? refuse(`the escape ${sequence} is not supported`),
    );
}

/** `a.b.c`, when the expression is nothing more than that. */
export function dottedName(expression: Expression): string | undefined {
  if (expression.kind === "variable") return expression.name;
  if (expression.kind !== "index" || expression.key.kind !== "literal") return undefined;
  const parent = dottedName(expression.target);
  return parent && `${parent}.${expression.key.value}`;
}

export function operandsOf(expression: Expression): Expression[] {
  switch (expression.kind) {
    case "list":
      return expression.items;
    case "map":
      return expression.entries.flat();
    case "index":
      return [expression.target, expression.key];
    case "call":
      return expression.args;
    case "unary":
      return [expression.operand];
    case "binary":
      return [expression.left, expression.right];
    default:
      return [];
  }
}
