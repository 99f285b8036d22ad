// The versions of the tables behind dbt's nodes.
import { createHash } from "node:crypto";
import pLimit from "p-limit";
import { messageOf } from "../lib/errors.ts";
import type { Query, Relation, TableVersion, Warehouse } from "../ports/warehouse.ts";

export interface VersionedNode {
  relation?: Relation;
  version_query?: string;
}

export const unknownVersion = (reason: string): TableVersion => ({ state: "unknown", reason });

async function digestQuery(warehouse: Warehouse, query: Query): Promise<string | null> {
  const rows = await warehouse.query({ ...query, exact: true });
  if (rows.flatMap(Object.values).every((value) => value === null)) return null;
  const text = rows.map((row) => JSON.stringify(row)).sort();
  return createHash("sha256").update(text.join("\n")).digest("base64url");
}

/** By id. It never throws: what can't be read is unknown, with the reason. */
export async function readVersions(
  open: () => Promise<Warehouse>,
  nodes: Record<string, VersionedNode>,
  ids: string[],
  runDate: string,
): Promise<Record<string, TableVersion>> {
  const versions = Object.fromEntries(ids.map((id) => [id, unknownVersion("its table is not known")]));
  const read = async (
    some: string[],
    ask: (warehouse: Warehouse) => Promise<TableVersion[]>,
  ): Promise<void> => {
    if (some.length === 0) return;
    const found = await open()
      .then(ask)
      .catch((error: unknown) => some.map(() => unknownVersion(messageOf(error))));
    for (const [index, id] of some.entries()) versions[id] = found[index] as TableVersion;
  };

  const tables = ids.filter((id) => nodes[id]?.relation && !nodes[id].version_query);
  await read(tables, async ({ versions: part, dialect }) => {
    if (!part) return tables.map(() => unknownVersion(`sunup reads no table versions on ${dialect.title}`));
    return part.read(tables.flatMap((id) => nodes[id]?.relation ?? []));
  });
  const queried = ids.filter((id) => nodes[id]?.version_query);
  await read(queried, async (warehouse) => {
    // As a poll, each is capped in time and in bytes billed.
    const queries = queried.map((id) => ({ sql: nodes[id]?.version_query ?? "", runDate, purpose: "poll" }));
    const digests = await (warehouse.digestQueries?.(queries) ??
      pLimit(8).map(queries, (query) =>
        digestQuery(warehouse, query).catch((error) => new Error(messageOf(error))),
      ));
    return digests.map((version) => {
      if (version instanceof Error) return unknownVersion(version.message);
      return version === null
        ? unknownVersion("its version_query gave nothing")
        : { state: "known", version };
    });
  });
  return versions;
}
