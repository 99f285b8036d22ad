// Looks at the warehouse and decides what is due. It drops nothing, and any failed listing ends it.
import pLimit from "p-limit";
import type { OrphansConfig, StaleSchemasConfig } from "../../config/steps/cleanup.ts";
import { suggestion } from "../../lib/text.ts";
import {
  type Catalog,
  type CatalogEntry,
  requirePart,
  type SchemaRef,
  type Warehouse,
} from "../../ports/warehouse.ts";
import { matchesPattern } from "../../warehouse/patterns.ts";
import { relationKey } from "./project-relations.ts";
import {
  isSchemaInUse,
  type ProjectFacts,
  type Table,
  whyKeepSchema,
  whyKeepTable,
  whyOverCap,
  whyTooYoung,
} from "./rules.ts";
import { type CleanupRun, forgetDropped, unchangedSince } from "./state.ts";
import { type Droppable, keepWhatIsUsed, type UsageInputs } from "./usage/in-use.ts";

export interface CleanupContext extends CleanupRun, ProjectFacts, Pick<UsageInputs, "code" | "incomplete"> {
  warehouse: Warehouse;
  catalog: Catalog;
}

export interface Candidate extends Droppable {
  name: string;
  tables: CatalogEntry[];
}

export interface Survey {
  candidates: Candidate[];
  /** Any of these stops every drop. */
  overCap: string[];
  warnings: string[];
  afterDrops?(dropped: CatalogEntry[]): Promise<void>;
}

const CONCURRENT_REQUESTS = 8;
/** Long enough to see a monthly report. */
const MIN_READ_WINDOW_MS = 35 * 86_400_000;
const countDue = (candidates: Candidate[]): number => candidates.filter((one) => !one.keptBecause).length;
const exactKey = ({ database, schema, name }: CatalogEntry): string =>
  JSON.stringify([database, schema, name]);

function checkUsage(
  context: CleanupContext,
  candidates: Candidate[],
  olderThanMs: number,
): Promise<string[]> {
  const { warehouse, nowMs } = context;
  return keepWhatIsUsed(candidates, {
    ...context,
    database: warehouse.database,
    readWindow: {
      byDbtMs: nowMs - olderThanMs,
      byOthersMs: nowMs - Math.max(olderThanMs, MIN_READ_WINDOW_MS),
    },
  });
}

function describeAll(catalog: Catalog, entries: CatalogEntry[]): Promise<Table[]> {
  return pLimit(CONCURRENT_REQUESTS).map(entries, async (entry) => ({
    ...entry,
    ...(entry.kind === "other" ? { columns: [] } : await catalog.describeTable(entry)),
  }));
}

/** The listed schemas as the warehouse spells them, each once, and a message for each that doesn't exist. */
export async function findSchemas(
  warehouse: Warehouse,
  names: string[],
): Promise<{ found: SchemaRef[]; absent: string[] }> {
  const found = new Map<string, SchemaRef>();
  const absent: string[] = [];
  const existing = new Map<string, string[]>();
  for (const name of names) {
    const [wanted = "", database = warehouse.database] = name.split(".").reverse();
    const schemas = existing.get(database) ?? (await requirePart(warehouse, "catalog").listSchemas(database));
    existing.set(database, schemas);
    const schema = schemas.find((candidate) =>
      matchesPattern(wanted, candidate, warehouse.dialect.caseSensitiveSchemas),
    );
    if (schema) found.set(`${database.toLowerCase()}.${schema}`, { database, schema });
    else
      absent.push(
        `cleanup.orphans.schemas: ${database} has no schema ${wanted}.${suggestion(wanted, schemas, 3)}`,
      );
  }
  return { found: [...found.values()], absent };
}

export async function surveyOrphans(context: CleanupContext, config: OrphansConfig): Promise<Survey> {
  const { warehouse, catalog, project, history, nowMs } = context;
  const { found, absent } = await findSchemas(warehouse, config.schemas);
  const listings: { schema: SchemaRef; total: number; contents: CatalogEntry[]; orphans: Table[] }[] = [];
  for (const schema of found) {
    const contents = (await catalog.listContents(schema)).filter(({ kind }) => kind !== "other");
    const unclaimed = contents.filter((table) => !project.has(table));
    listings.push({
      schema,
      total: contents.length,
      contents,
      orphans: await describeAll(catalog, unclaimed),
    });
  }
  const fingerprints = listings
    .flatMap(({ orphans }) => orphans)
    .flatMap((table): [string, string][] =>
      table.fingerprint ? [[exactKey(table), table.fingerprint]] : [],
    );
  const unchangedSinceMs = await unchangedSince(context, fingerprints);

  const bySchema = listings.map(({ schema, total, orphans }) => {
    const place =
      schema.database === warehouse.database ? schema.schema : `${schema.database}.${schema.schema}`;
    const candidates = orphans.map((table): Candidate => {
      const changedMs = table.changedAtMs ?? unchangedSinceMs.get(exactKey(table));
      const inProjectMs = history.relations[relationKey(table)]?.last_seen_ms ?? 0;
      const keptBecause =
        whyKeepTable(table, context, config) ??
        whyTooYoung([changedMs, inProjectMs], nowMs, config.older_than);
      return { name: `${place}.${table.name}`, keptBecause, tables: [table] };
    });
    return { place, total, candidates };
  });
  const candidates = bySchema.flatMap((schema) => schema.candidates);
  const warnings = await checkUsage(context, candidates, config.older_than.ms);
  const overCap = bySchema.flatMap(
    (schema) =>
      whyOverCap(countDue(schema.candidates), schema.total, config.max_share, `tables in ${schema.place}`) ??
      [],
  );
  const afterDrops = (dropped: CatalogEntry[]): Promise<void> => forgetDropped(context, listings, dropped);
  return { candidates, overCap, warnings: [...absent, ...warnings], afterDrops };
}

export async function surveyStaleSchemas(
  context: CleanupContext,
  config: StaleSchemasConfig,
): Promise<Survey> {
  const { warehouse, catalog, history, nowMs } = context;
  const database = config.database ?? warehouse.database;
  const all = await catalog.listSchemas(database);
  const unused = all.filter((schema) => !isSchemaInUse(schema, context));
  const matches = (schema: string): boolean =>
    config.match.some((pattern) => matchesPattern(pattern, schema, warehouse.dialect.caseSensitiveSchemas));

  const listings: { ref: SchemaRef; tables: Table[]; changedMs: (number | undefined)[] }[] = [];
  for (const schema of unused.filter(matches)) {
    const ref = { database, schema };
    const tables = await describeAll(catalog, await catalog.listContents(ref));
    const changedMs = [await catalog.schemaChangedAtMs?.(ref), ...tables.map((table) => table.changedAtMs)];
    listings.push({ ref, tables, changedMs });
  }
  const withoutTimes = listings.filter(
    ({ tables, changedMs }) => changedMs[0] === undefined && tables.every((table) => table.fingerprint),
  );
  const unchangedSinceMs = await unchangedSince(
    context,
    withoutTimes.map(({ ref, tables }) => [
      JSON.stringify(ref),
      JSON.stringify(tables.map((table) => [table.name, table.fingerprint])),
    ]),
  );

  const builtInMs = new Map<string, number>();
  for (const claim of Object.values(history.relations)) {
    if (claim.role === "source" || claim.database.toLowerCase() !== database.toLowerCase()) continue;
    const schema = claim.schema.toLowerCase();
    builtInMs.set(schema, Math.max(claim.last_seen_ms, builtInMs.get(schema) ?? 0));
  }

  const candidates = listings.map(({ ref, tables, changedMs }): Candidate => {
    const sinceMs = unchangedSinceMs.get(JSON.stringify(ref));
    const lastUsedMs = [
      ...(sinceMs === undefined ? changedMs : [sinceMs]),
      builtInMs.get(ref.schema.toLowerCase()) ?? 0,
    ];
    const keptBecause =
      whyKeepSchema(ref, tables, context, config) ?? whyTooYoung(lastUsedMs, nowMs, config.older_than);
    return { name: ref.schema, keptBecause, tables, schema: ref };
  });
  const warnings = await checkUsage(context, candidates, config.older_than.ms);
  const overCap = whyOverCap(countDue(candidates), all.length, config.max_share, `schemas in ${database}`);
  // A schema vanishes from the manifest with its last model, so only the history can point it out.
  const abandoned = unused
    .filter((schema) => !matches(schema) && builtInMs.has(schema.toLowerCase()))
    .map((name) => ({ name, keptBecause: "dbt no longer builds in it, but it is not in match", tables: [] }));
  return { candidates: [...candidates, ...abandoned], overCap: overCap ? [overCap] : [], warnings };
}
