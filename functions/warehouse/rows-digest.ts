// A digest of what a table holds, for a warehouse whose versions say only when it was written.
import { digest } from "../dbt/fingerprints/digest.ts";
import { messageOf } from "../lib/errors.ts";
import type { Relation, TableVersion, Warehouse } from "../ports/warehouse.ts";
import { quotedPath } from "./sql.ts";
import { unknownVersion } from "./versions.ts";

/** It gives `version` where that is such a digest already. It never throws. */
export async function readRowsDigest(
  open: () => Promise<Warehouse>,
  relation: Relation,
  version: TableVersion,
): Promise<TableVersion> {
  try {
    const warehouse = await open();
    const { rowsDigestQuery } = warehouse.dialect;
    if (!rowsDigestQuery) return version;
    const sql = rowsDigestQuery(quotedPath(warehouse.dialect, relation));
    // As a poll, it is capped in time and in bytes billed.
    const [row] = await warehouse.query({ sql, purpose: "poll" });
    return { state: "known", version: digest(row), rows: Number(row?.row_count) };
  } catch (error) {
    return unknownVersion(messageOf(error));
  }
}
