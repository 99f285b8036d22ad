// Versions for reuse, which unlike a table's own must also stand for a view and for all that is below it.
import { digest } from "../../dbt/fingerprints/digest.ts";
import { reach } from "../../dbt/graph.ts";
import { messageOf } from "../../lib/errors.ts";
import type { FoundTable, Relation, TableVersion, Warehouse } from "../../ports/warehouse.ts";
import { readVersions, unknownVersion, type VersionedNode } from "../versions.ts";
import { type ResolvedReads, resolveReads } from "./resolve.ts";
import { sqlReads } from "./sql-reads.ts";
import { describeVarying } from "./varying.ts";

export { resolveReads };

type Open = () => Promise<Warehouse>;

export interface InputVersion {
  version: TableVersion;
  /** For a view: the tables and views below it. */
  tables: Relation[];
}

const keyOf = ({ database, schema, name }: Relation): string => JSON.stringify([database, schema, name]);
const nameOf = ({ schema, name }: Relation): string => `${schema}.${name}`;

function asProofOfRows(version: TableVersion): TableVersion {
  if (version.state !== "known") return version;
  if (version.changesUnwritten) return unknownVersion(version.changesUnwritten);
  return version.collations
    ? { ...version, version: digest([version.version, version.collations]) }
    : version;
}

/** One version for all the warehouse's types, operators and settings. It never throws. */
export async function readDefinitionsVersion(open: Open): Promise<TableVersion> {
  try {
    const texts = await (await open()).names?.definitions?.();
    return texts ? { state: "known", version: digest(texts.sort()) } : { state: "absent" };
  } catch (error) {
    return unknownVersion(messageOf(error));
  }
}

/** The versions already read at one moment, by relation. Many views may lie over one large table. */
export type VersionCache = Map<string, TableVersion>;

export async function readOnce(
  open: Open,
  nodes: Record<string, VersionedNode>,
  ids: string[],
  runDate: string,
  cache: VersionCache,
): Promise<Record<string, TableVersion>> {
  const keyFor = (id: string): string => {
    const { relation, version_query: query } = nodes[id] ?? {};
    return relation && !query ? keyOf(relation) : id;
  };
  const unread = ids.filter((id) => !cache.has(keyFor(id)));
  for (const [id, version] of Object.entries(await readVersions(open, nodes, unread, runDate)))
    cache.set(keyFor(id), version);
  return Object.fromEntries(ids.map((id) => [id, cache.get(keyFor(id)) as TableVersion]));
}

/** Each node's version, and the views among those that have none. */
async function readWithViews(
  open: Open,
  nodes: Record<string, VersionedNode>,
  ids: string[],
  runDate: string,
  cache: VersionCache,
): Promise<{ versions: Record<string, TableVersion>; views: Map<string, FoundTable> }> {
  const versions = await readOnce(open, nodes, ids, runDate, cache);
  const unknown = ids.flatMap((id) => {
    const { relation: table, version_query: query } = nodes[id] ?? {};
    return table && !query && versions[id]?.state === "unknown" ? [{ id, table }] : [];
  });
  for (const [id, version] of Object.entries(versions)) versions[id] = asProofOfRows(version);
  const names = unknown.map(({ table }) => [table.database, table.schema, table.name]);
  const ask = async (): Promise<FoundTable[][] | undefined> => (await open()).names?.findTables(names);
  // Without an answer they stay unknown, with the reason that they have.
  const found = names.length > 0 ? await ask().catch(() => undefined) : [];
  const views = new Map<string, FoundTable>();
  for (const [index, { id, table }] of unknown.entries()) {
    const view = found?.[index]?.find((one) => keyOf(one).toLowerCase() === keyOf(table).toLowerCase());
    if (view?.viewSql && found?.[index]?.length === 1) views.set(id, view);
  }
  return { versions, views };
}

/** For what dbt built. A view's version is its SQL, whatever it reads. It never throws. */
export async function readOutputVersions(
  open: Open,
  nodes: Record<string, VersionedNode>,
  ids: string[],
  runDate: string,
  cache: VersionCache = new Map(),
): Promise<Record<string, TableVersion>> {
  const { versions, views } = await readWithViews(open, nodes, ids, runDate, cache);
  for (const [id, { viewSql }] of views) versions[id] = { state: "known", version: digest(viewSql) };
  return versions;
}

/** Everything from these views down, by key, with one look-up for each level. */
async function lookBelow(open: Open, views: FoundTable[]): Promise<Map<string, FoundTable & ResolvedReads>> {
  const seen = new Map<string, FoundTable & ResolvedReads>();
  for (let level = views; level.length > 0; ) {
    const { dialect } = await open();
    const reads = level.map((table) => [keyOf(table), sqlReads(table.viewSql ?? "", dialect, [])] as const);
    const resolved = await resolveReads(open, Object.fromEntries(reads));
    for (const table of level) seen.set(keyOf(table), { relations: [], ...table, ...resolved[keyOf(table)] });
    level = Object.values(resolved)
      .flatMap(({ relations }) => relations)
      .filter((table) => !seen.has(keyOf(table)));
  }
  return seen;
}

/** For what a node reads. A view's version is its SQL and the versions of all below it. It never throws. */
export async function readInputVersions(
  open: Open,
  nodes: Record<string, VersionedNode>,
  ids: string[],
  runDate: string,
  cache: VersionCache = new Map(),
): Promise<Record<string, InputVersion>> {
  const { versions, views } = await readWithViews(open, nodes, ids, runDate, cache);
  const seen = await lookBelow(open, [...views.values()]);
  const tables = Object.fromEntries(
    [...seen].filter(([, { viewSql }]) => !viewSql).map(([key, relation]) => [key, { relation }]),
  );
  const below = await readOnce(open, tables, Object.keys(tables), runDate, cache);

  const throughView = (view: FoundTable): InputVersion => {
    const keys = [...reach([keyOf(view)], (key) => seen.get(key)?.relations.map(keyOf) ?? [])];
    const all = keys.flatMap((key) => seen.get(key) ?? []);
    const relations = all.slice(1).map(({ database, schema, name }) => ({ database, schema, name }));
    const [parts, writes]: [string[], string[]] = [[], []];
    for (const one of all) {
      const version = asProofOfRows(below[keyOf(one)] ?? { state: "known", version: one.viewSql ?? "" });
      const problem = one.varies
        ? describeVarying(one.varies)
        : version.state === "unknown" && version.reason;
      if (problem) {
        const place = one === all[0] ? "it is a view, and" : `it is a view of ${nameOf(one)}:`;
        return { version: unknownVersion(`${place} ${problem}`), tables: relations };
      }
      parts.push(`${keyOf(one)} ${version.state === "known" ? version.version : "absent"}`);
      if (version.state === "known" && version.writes) writes.push(version.writes);
    }
    return {
      version: { state: "known", version: digest(parts.sort()), writes: writes.sort().join() || undefined },
      tables: relations,
    };
  };
  return Object.fromEntries(
    Object.entries(versions).map(([id, version]) => {
      const view = views.get(id);
      return [id, view ? throughView(view) : { version, tables: [] }];
    }),
  );
}
