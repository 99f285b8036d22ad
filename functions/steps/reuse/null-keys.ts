// A null key matches no row, so each build of its model adds that row again.
import type { ReusePlan } from "../../dbt/reuse/last-success.ts";
import type { Warehouse } from "../../ports/warehouse.ts";
import { inBatches } from "../../warehouse/batches.ts";
import { oneRowEach, TABLES_PER_STATEMENT } from "../../warehouse/digests.ts";
import { quotedPath } from "../../warehouse/sql.ts";
import type { Versions } from "./versions.ts";

/** Those whose table has such a row, or may have. It asks only where a digest has just read the table anyway. */
export async function withNullKeys(
  open: () => Promise<Warehouse>,
  plan: ReusePlan,
  ids: string[],
  versions: Versions,
): Promise<Set<string>> {
  const keyed = ids.flatMap((id) => {
    const [keys, relation, version] = [plan.reuse.keys?.[id], plan.graph[id]?.relation, versions.output(id)];
    const isDigest = version.state === "known" && version.changedAtMs === undefined;
    return keys && relation && isDigest ? { id, keys, relation } : [];
  });
  const counts = await inBatches(keyed, TABLES_PER_STATEMENT, async (some) => {
    const warehouse = await open();
    const queries = some.map(({ keys, relation }) => {
      const table = quotedPath(warehouse.dialect, relation);
      // A key is SQL, and may list several columns.
      return `SELECT count(*) AS n FROM ${table} WHERE ${keys.map((key) => `NOT ((${key}) IS NOT NULL)`).join(" OR ")}`;
    });
    return (await warehouse.query({ sql: oneRowEach(queries), purpose: "catalog" })).map(({ n }) =>
      Number(n),
    );
  });
  return new Set(keyed.filter((_, index) => counts[index] !== 0).map(({ id }) => id));
}
