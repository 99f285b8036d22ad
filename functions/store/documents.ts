// Versioned JSON documents in a Store.
import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { PermanentError } from "../lib/errors.ts";
import { type Store, StoreConflictError } from "../ports/store.ts";

export interface Format<T> {
  version: number;
  schema: z.ZodType<T>;
}

/** The document can't be read, and so must not be replaced. */
export class UnreadableStateError extends PermanentError {}

/** Unknown keys are kept, since an older release's job may rewrite what a newer release's function wrote. */
export function defineFormat<Shape extends z.ZodRawShape>(
  version: number,
  shape: Shape,
): Format<z.output<z.ZodObject<Shape>>> {
  return { version, schema: z.looseObject(shape) as unknown as z.ZodObject<Shape> };
}

export type DocumentOf<F> = F extends Format<infer T> ? T : never;

function decode<T>(store: Store, key: string, text: string, format: Format<T>): T {
  const refuse = (problem: string): UnreadableStateError =>
    new UnreadableStateError(`${store.locate(key)} ${problem} sunup has left it as it is.`);
  let json: { version?: unknown } | null;
  try {
    json = JSON.parse(text);
  } catch {
    throw refuse("is damaged: it is not JSON. Restore it, or move it away.");
  }
  if (typeof json?.version === "number" && json.version > format.version) {
    throw refuse(
      `has version ${json.version}, from a newer sunup; this one reads ${format.version}. Upgrade sunup.`,
    );
  }
  if (json?.version !== format.version)
    throw refuse("is damaged: it has no version. Restore it, or move it away.");
  const parsed = format.schema.safeParse(json);
  if (parsed.success) return parsed.data;
  const place = toDotPath(parsed.error.issues[0]?.path ?? []);
  throw refuse(`is damaged at ${place}. Restore it, or move it away.`);
}

const encode = <T>(format: Format<T>, value: T): string =>
  JSON.stringify({ version: format.version, ...value });

export async function readDocument<T>(store: Store, key: string, format: Format<T>): Promise<T | undefined> {
  const stored = await store.read(key);
  return stored && decode(store, key, stored.text, format);
}

const RECENT_DOCUMENTS = 8;
let recent: { key: string; text: string; value: unknown }[] = [];

/**
 * The result must not be altered, since a later caller may be given the same object: every step asks for the
 * run's plan and records, and checking a large one again costs more than the step's own work.
 */
export async function requireDocument<T>(store: Store, key: string, format: Format<T>): Promise<T> {
  const { text } = (await store.read(key)) ?? {};
  if (text === undefined) throw new UnreadableStateError(`${store.locate(key)} is missing. Restore it.`);
  const known = recent.find((entry) => entry.key === key && entry.text === text);
  const entry = known ?? { key, text, value: decode(store, key, text, format) };
  recent = [entry, ...recent.filter((other) => other.key !== key)].slice(0, RECENT_DOCUMENTS);
  return entry.value as T;
}

/** For a document with a single writer. */
export function writeDocument<T>(store: Store, key: string, format: Format<T>, value: T): Promise<void> {
  return store.write(key, encode(format, value));
}

const MAX_CONFLICTS = 100;

/**
 * Reads, changes and writes back on the condition that nobody wrote in between; else it starts over.
 * `change` may alter its argument, and returns the document to keep, or undefined to write nothing.
 */
export async function updateDocument<T>(
  store: Store,
  key: string,
  format: Format<T>,
  change: (current: T | undefined) => T | undefined | Promise<T | undefined>,
): Promise<T | undefined> {
  for (let conflicts = 0; ; conflicts++) {
    const stored = await store.read(key);
    const current = stored && decode(store, key, stored.text, format);
    const before = current && encode(format, current);
    const next = await change(current);
    if (next === undefined) return current;
    const text = encode(format, next);
    if (text === before) return next;
    try {
      await store.write(key, text, { ifGeneration: stored?.generation ?? null });
      return next;
    } catch (error) {
      if (!(error instanceof StoreConflictError) || conflicts >= MAX_CONFLICTS) throw error;
    }
  }
}
