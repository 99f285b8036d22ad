import { raise } from "./error.ts";
import {
  asBoolean,
  asList,
  asMap,
  asNumber,
  asString,
  isNumber,
  toJson,
  typeOf,
  type Value,
  wrongType,
} from "./values.ts";

export interface StdlibContext {
  env: Record<string, string>;
  clock: { nowMs(): number };
}

interface LibraryFunction {
  /** The accepted numbers of arguments. */
  arity: number[];
  apply(args: Value[], surroundings: StdlibContext): Value;
}

function pure(apply: (...args: Value[]) => Value): LibraryFunction {
  return { arity: [apply.length], apply: (args) => apply(...args) };
}

function parseNumber(value: Value, name: string, pattern: RegExp): number {
  if (typeof value !== "string") return asNumber(value, `The argument of ${name}()`);
  return pattern.test(value) ? Number(value) : raise("ValueError", `${name}() can't convert "${value}"`);
}

function length(value: Value): Value {
  if (typeof value === "string") return BigInt([...value].length);
  return BigInt(value instanceof Map ? value.size : asList(value, "The argument of len()").length);
}

function toText(value: Value): Value {
  if (isNumber(value) || typeof value === "boolean") return String(value);
  return wrongType("The argument of string()", "a number or a boolean", value);
}

function mapGet(map: Value, path: Value): Value {
  return (Array.isArray(path) ? path : [path]).reduce<Value>((found, key) => {
    const name = asString(key, "A key of map.get()");
    return found instanceof Map ? (found.get(name) ?? null) : null;
  }, map);
}

function getEnv([name = null, fallback]: Value[], { env }: StdlibContext): Value {
  const key = asString(name, "The name in sys.get_env()");
  const otherwise = fallback === undefined ? null : asString(fallback, "The default of sys.get_env()");
  return env[key] ?? otherwise;
}

/** The functions an expression may call. Those with a dot in their name count as a step. */
export const LIBRARY: ReadonlyMap<string, LibraryFunction> = new Map(
  Object.entries({
    default: pure((value, fallback) => value ?? fallback),
    if: pure((condition, yes, no) => (asBoolean(condition ?? false, "The condition of if()") ? yes : no)),
    len: pure(length),
    keys: pure((map) => [...asMap(map, "The argument of keys()").keys()].sort()),
    string: pure(toText),
    int: pure((value) => BigInt(Math.trunc(parseNumber(value, "int", /^-?\d+$/)))),
    double: pure((value) => parseNumber(value, "double", /^-?\d+(\.\d+)?([eE][+-]?\d+)?$/)),
    get_type: pure(typeOf),
    "map.get": pure(mapGet),
    "map.merge": pure(
      (a, b) => new Map([a, b].flatMap((map) => [...asMap(map, "An argument of map.merge()")])),
    ),
    "list.concat": pure((list, item) => [...asList(list, "The first argument of list.concat()"), item]),
    "json.encode_to_string": pure((value) => JSON.stringify(toJson(value))),
    "math.min": pure((a, b) => (asNumber(a, "math.min's x") <= asNumber(b, "math.min's y") ? a : b)),
    "math.max": pure((a, b) => (asNumber(a, "math.max's x") >= asNumber(b, "math.max's y") ? a : b)),
    "sys.get_env": { arity: [1, 2], apply: getEnv },
    "sys.now": { arity: [0], apply: (_: Value[], { clock }: StdlibContext) => clock.nowMs() / 1000 },
  }),
);
