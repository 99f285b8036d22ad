import type { DbtEvent, DbtEventData } from "./stream.ts";

/** A line as dbt's JSON log would have it. */
export function eventLine(
  name: string,
  data: DbtEventData,
  msg = "",
  level: DbtEvent["level"] = "debug",
): string {
  return JSON.stringify({ info: { name, level, msg }, data });
}
