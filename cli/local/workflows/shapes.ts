import { isMap, isScalar, isSeq, LineCounter, parseDocument } from "yaml";
import { refuse } from "./error.ts";
import { isName } from "./expression.ts";
import type { Value, ValueMap } from "./values.ts";

/** The YAML as values, with the line on which each map starts. */
export function readYaml(source: string): { root: Value; lines: Map<Value, number> } {
  const lineCounter = new LineCounter();
  const document = parseDocument(source, { intAsBigInt: true, lineCounter });
  if (document.errors[0]) refuse(document.errors[0].message);
  const lines = new Map<Value, number>();

  function convert(node: unknown): Value {
    if (node === null) return null;
    if (isScalar(node)) return node.value as Value;
    if (isSeq(node)) return node.items.map(convert);
    if (!isMap(node)) refuse("YAML aliases are not supported");
    const map = new Map(node.items.map((pair) => [String(convert(pair.key)), convert(pair.value)]));
    lines.set(map, lineCounter.linePos(node.range?.[0] ?? 0).line);
    return map;
  }

  return { root: convert(document.contents), lines };
}

/** A map with all of the required keys, and no others but the optional ones. */
export function fields(
  value: Value | undefined,
  what: string,
  required: string[],
  optional: string[] = [],
): ValueMap {
  if (!(value instanceof Map)) refuse(`${what} must be a map`);
  checkKeys([...value.keys()], what, required, optional);
  return value;
}

export function checkKeys(keys: string[], what: string, required: string[], optional: string[]): void {
  const allowed = [...required, ...optional];
  const unknown = keys.find((key) => !allowed.includes(key));
  if (unknown) refuse(`"${unknown}" is not supported in ${what}, which takes: ${allowed.join(", ")}`);
  const missing = required.find((key) => !keys.includes(key));
  if (missing) refuse(`${what} needs "${missing}"`);
}

export function list(value: Value | undefined, what: string, least = 1, most = Infinity): Value[] {
  if (!Array.isArray(value)) refuse(`${what} must be a list`);
  if (value.length < least) refuse(`${what} needs at least ${least}, and has ${value.length}`);
  if (value.length > most) refuse(`${what} may have at most ${most}, and has ${value.length}`);
  return value;
}

export function onlyEntry(value: Value, what: string): [string, Value] {
  const [entry, ...others] = value instanceof Map ? value : [];
  return entry && others.length === 0
    ? entry
    : refuse(`${what} must be a map with one key; check the indentation`);
}

export function identifier(value: Value | undefined, what: string): string {
  if (typeof value === "string" && isName(value)) return value;
  return refuse(`${what} must be a name of letters, digits and underscores, not ${value}`);
}

export function optionalIdentifier(map: ValueMap, key: string): string | undefined {
  return map.has(key) ? identifier(map.get(key), key) : undefined;
}
