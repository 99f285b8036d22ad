// How table versions are stored and compared.
import * as z from "zod";
import type { TableVersion } from "../ports/warehouse.ts";

export const tableVersionSchema: z.ZodType<TableVersion> = z.discriminatedUnion("state", [
  z.object({ state: z.literal("known"), version: z.string(), rows: z.number().optional() }),
  z.object({ state: z.literal("absent") }),
  z.object({ state: z.literal("unknown"), reason: z.string(), rows: z.number().optional() }),
]);

export const rowsIn = (version: TableVersion): number | undefined =>
  version.state === "absent" ? undefined : version.rows;

export function isSameVersion(before: TableVersion, after: TableVersion): boolean {
  if (before.state === "known" && after.state === "known") return before.version === after.version;
  return before.state === "absent" && after.state === "absent";
}

/** Even if it holds the same rows again: a reader may have come between a truncate and its reload. */
export function wasWrittenBetween(before: TableVersion, after: TableVersion): boolean {
  return before.state === "known" && after.state === "known" && before.writes !== after.writes;
}

/** Not the opposite of `isSameVersion`: an unknown version is neither. */
export function isKnownToDiffer(before: TableVersion, after: TableVersion): boolean {
  if (before.state !== "unknown" && after.state !== "unknown") return !isSameVersion(before, after);
  const counts = [before, after].map((version) => (version.state === "absent" ? -1 : version.rows));
  return !counts.includes(undefined) && counts[0] !== counts[1];
}
