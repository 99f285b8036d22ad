// The readiness check for teams with no sentinel table: the source's own loaded_at_field.
import { DateTime } from "luxon";
import type { GraphNode } from "../dbt/graph.ts";
import type { Probe, Row } from "../ports/warehouse.ts";

/** Ready once every source has a row that was loaded at or after the run's scheduled time. */
export async function checkLoadedAt(
  sources: GraphNode[] | undefined,
  scheduledAt: string,
  ask: (sql: string) => Promise<Row[]>,
): Promise<Probe> {
  if (!sources) return { state: "not-ready", detail: "it is checked once the dbt project has been read" };
  const found: string[] = [];
  for (const { name, loaded_at: loadedAt } of sources) {
    if (!loadedAt) return { state: "unknown", detail: `${name} has no loaded_at_field`, final: true };
    // The field and the filter are SQL from the user's own dbt project, used as dbt's freshness check uses them.
    const where = loadedAt.filter ? ` where ${loadedAt.filter}` : "";
    const [row] = await ask(`select max(${loadedAt.field}) as loaded_at from ${loadedAt.relation}${where}`);
    if (row?.loaded_at == null) return { state: "not-ready", detail: `${name} is empty` };
    // Like dbt, take a time with no zone for UTC.
    const time = DateTime.fromISO(String(row.loaded_at).replace(" ", "T"), { zone: "utc" });
    const notATime = `the loaded_at_field of ${name} gave ${row.loaded_at}, which is not a time`;
    if (!time.isValid) return { state: "unknown", detail: notATime, final: true };
    const detail = `${name} was last loaded at ${time.toISO({ suppressMilliseconds: true })}`;
    if (time.toMillis() < Date.parse(scheduledAt))
      return { state: "not-ready", detail: `${detail}, before the run's scheduled time` };
    found.push(detail);
  }
  if (found.length === 0) return { state: "unknown", detail: "its holds names no dbt source", final: true };
  return { state: "ready", detail: found.join("; ") };
}
