import { LimitError, raise } from "./error.ts";
import { LIMITS } from "./limits.ts";

/** An integer is a bigint and a double is a number. Lists and maps are never changed in place. */
export type Value = null | boolean | bigint | number | string | Value[] | ValueMap;
export type ValueMap = Map<string, Value>;

export function typeOf(value: Value): string {
  if (value === null) return "null";
  if (typeof value === "bigint") return "integer";
  if (typeof value === "number") return "double";
  if (typeof value !== "object") return typeof value;
  return Array.isArray(value) ? "list" : "map";
}

export function isNumber(value: Value): value is bigint | number {
  return typeof value === "bigint" || typeof value === "number";
}

export function wrongType(what: string, wanted: string, value: Value): never {
  return raise("TypeError", `${what} must be ${wanted}, not ${typeOf(value)}`);
}

export function asBoolean(value: Value, what: string): boolean {
  return typeof value === "boolean" ? value : wrongType(what, "a boolean", value);
}

export function asNumber(value: Value, what: string): number {
  return isNumber(value) ? Number(value) : wrongType(what, "a number", value);
}

export function asInteger(value: Value, what: string): number {
  return typeof value === "bigint" ? Number(value) : wrongType(what, "an integer", value);
}

export function asString(value: Value, what: string): string {
  return typeof value === "string" ? value : wrongType(what, "a string", value);
}

export function asList(value: Value, what: string): Value[] {
  return Array.isArray(value) ? value : wrongType(what, "a list", value);
}

export function asMap(value: Value, what: string): ValueMap {
  return value instanceof Map ? value : wrongType(what, "a map", value);
}

/** Reads JSON as Workflows would read its text: a whole number is an integer. */
export function fromJson(json: unknown): Value {
  if (json === null || json === undefined) return null;
  if (typeof json === "number") return Number.isSafeInteger(json) ? BigInt(json) : json;
  if (typeof json === "string" || typeof json === "boolean") return json;
  if (Array.isArray(json)) return json.map(fromJson);
  const entries = Object.entries(json).filter(([, item]) => item !== undefined);
  return new Map(entries.map(([key, item]) => [key, fromJson(item)]));
}

export function toJson(value: Value): unknown {
  if (typeof value === "bigint") return Number(value);
  if (Array.isArray(value)) return value.map(toJson);
  if (value instanceof Map) return Object.fromEntries([...value].map(([key, item]) => [key, toJson(item)]));
  return value;
}

const sizes = new WeakMap<object, number>();

/** The memory that Google counts for a value. Throws on a string that is too long to hold. */
export function sizeInBytes(value: Value): number {
  if (value === null) return 0;
  if (typeof value === "string") {
    const bytes = Buffer.byteLength(value);
    if (bytes > LIMITS.stringBytes)
      throw new LimitError(`A string of ${bytes} bytes passes the 256 KB limit`);
    return 8 + bytes;
  }
  if (typeof value !== "object") return 8;
  let size = sizes.get(value);
  if (size === undefined) {
    const parts = Array.isArray(value) ? value : [...value].flat(1);
    size = parts.reduce<number>((total, part) => total + sizeInBytes(part), 8);
    sizes.set(value, size);
  }
  return size;
}
