// Versioned JSON documents in a Store.
import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { messageOf, PermanentError } from "../lib/errors.ts";
import { type Store, StoreConflictError } from "../ports/store.ts";

type StoredFields = Record<string, unknown>;

/** By the version that each reads. It returns the document as the next version has it, unknown keys included. */
export type Migrations = Record<number, (older: StoredFields) => StoredFields>;

export interface Format<T> {
  version: number;
  schema: z.ZodType<T>;
  migrations: Migrations;
}

/** The document can't be read, and so must not be replaced. */
export class UnreadableStateError extends PermanentError {}

/**
 * Unknown keys are kept, since an older release's job may rewrite what a newer release's function wrote.
 * That job refuses a raised version, so prefer a new optional key to a migration.
 */
export function defineFormat<Shape extends z.ZodRawShape>(
  version: number,
  shape: Shape,
  migrations: Migrations = {},
): Format<z.output<z.ZodObject<Shape>>> {
  return { version, schema: z.looseObject(shape) as unknown as z.ZodObject<Shape>, migrations };
}

export type DocumentOf<F> = F extends Format<infer T> ? T : never;

function decode<T>(store: Store, key: string, text: string, format: Format<T>): T {
  const refuse = (problem: string): UnreadableStateError =>
    new UnreadableStateError(`${store.locate(key)} ${problem} sunup has left it as it is.`);
  let json: StoredFields;
  try {
    json = Object(JSON.parse(text));
  } catch {
    throw refuse("is damaged: it is not JSON. Restore it, or move it away.");
  }
  const stored = json.version;
  if (typeof stored !== "number" || !Number.isInteger(stored) || stored < 1)
    throw refuse("is damaged: it has no version. Restore it, or move it away.");
  if (stored > format.version)
    throw refuse(
      `has version ${stored}, from a newer sunup; this one reads ${format.version}. Upgrade sunup.`,
    );

  for (let version = stored; version < format.version; version++) {
    const migrate = format.migrations[version];
    if (!migrate) {
      throw refuse(
        `has version ${stored}, from an older sunup; this one reads ${format.version}, and has no migration ` +
          `from version ${version}. Open it with the sunup that wrote it, or move it away.`,
      );
    }
    try {
      json = { ...migrate(json), version: version + 1 };
    } catch (error) {
      throw refuse(
        `could not be migrated from version ${version} (${messageOf(error)}). Restore it, or move it away.`,
      );
    }
  }

  const parsed = format.schema.safeParse(json);
  if (parsed.success) return parsed.data;
  const place = toDotPath(parsed.error.issues[0]?.path ?? []);
  const problem =
    stored === format.version
      ? `is damaged at ${place}`
      : `is not valid at ${place} after its migration from version ${stored}`;
  throw refuse(`${problem}. Restore it, or move it away.`);
}

const encode = <T>(format: Format<T>, value: T): string =>
  JSON.stringify({ version: format.version, ...value });

/** An older version is migrated in memory. Reading never writes. */
export async function readDocument<T>(store: Store, key: string, format: Format<T>): Promise<T | undefined> {
  const stored = await store.read(key);
  return stored && decode(store, key, stored.text, format);
}

export async function requireDocument<T>(store: Store, key: string, format: Format<T>): Promise<T> {
  const document = await readDocument(store, key, format);
  if (document === undefined) throw new UnreadableStateError(`${store.locate(key)} is missing. Restore it.`);
  return document;
}

/** For a document with a single writer. */
export function writeDocument<T>(store: Store, key: string, format: Format<T>, value: T): Promise<void> {
  return store.write(key, encode(format, value));
}

const MAX_CONFLICTS = 100;

/**
 * Reads, changes and writes back on the condition that nobody wrote in between; else it starts over.
 * `change` may alter its argument, and returns the document to keep, or undefined to write nothing.
 * A migrated document that `change` leaves as it is stays at its older version, which older jobs can still read.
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
