import { createHash } from "node:crypto";
import { closeSync, openSync, readSync } from "node:fs";
import { isMapping } from "../profile.ts";

const DIGEST_LENGTH = 16;

function withSortedKeys(_key: string, value: unknown): unknown {
  if (!isMapping(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** The order of a map's keys makes no difference. */
export function digest(value: unknown): string {
  return digestInOrder(JSON.stringify(value, withSortedKeys));
}

/** For what a template may loop over, where the order of a map's keys shapes the SQL. */
export function digestInOrder(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, DIGEST_LENGTH);
}

const buffer = Buffer.allocUnsafe(256 * 1024);

/** Undefined for a file that can't be read. It reads in pieces, since a seed can be large. */
export function fileDigest(path: string): string | undefined {
  let file: number | undefined;
  try {
    file = openSync(path, "r");
    const hash = createHash("sha256");
    for (let size = readSync(file, buffer); size > 0; size = readSync(file, buffer))
      hash.update(buffer.subarray(0, size));
    return hash.digest("hex").slice(0, DIGEST_LENGTH);
  } catch {
    return undefined;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
