// dbt's manifest, held against the tables that Metabase knows.
import * as z from "zod";
import { matchesPattern } from "../../warehouse/patterns.ts";

const settable = {
  name: z.string(),
  display_name: z.string().nullish(),
  description: z.string().nullish(),
  visibility_type: z.string().nullish(),
};

export const metadataSchema = z.object({
  /** What the connection is to. Only an admin's key may see it. */
  details: z
    .object({
      "dataset-id": z.string().nullish(),
      "project-id": z.string().nullish(),
      dbname: z.string().nullish(),
      db: z.string().nullish(),
    })
    .nullish(),
  tables: z.array(
    z.object({
      ...settable,
      schema: z.string().nullish(),
      /** On a connection to several databases. */
      db: z.string().nullish(),
      caveats: z.string().nullish(),
      points_of_interest: z.string().nullish(),
      fields: z.array(z.object(settable)).default([]),
    }),
  ),
});

export type Metadata = z.output<typeof metadataSchema>;
type DocsTable = Metadata["tables"][number];

export interface Constraint {
  type: string;
  to?: string | null;
  to_columns?: string[];
  /** On a model's own constraint. */
  columns?: string[];
}

interface Documented {
  name: string;
  constraints?: Constraint[];
  description?: string;
  meta?: Record<string, unknown>;
  config?: { materialized?: string; meta?: Record<string, unknown> };
}

export interface DocsRelation extends Documented {
  resource_type: string;
  package_name?: string;
  source_name?: string;
  version?: string | number | null;
  latest_version?: string | number | null;
  database?: string | null;
  schema: string;
  alias?: string;
  identifier?: string;
  columns?: Record<string, Documented>;
}

/** The part of manifest.json that is read here. The rest passes through. */
export interface DocsManifest {
  nodes: Record<string, DocsRelation>;
  sources: Record<string, DocsRelation>;
}

export interface TableMatch {
  label: string;
  relation: DocsRelation;
  table: DocsTable | undefined;
  /** Metabase has a table of this name, which may be that of another database. */
  isNamesake: boolean;
}

const sameName = (a: string, b: string): boolean => a.toUpperCase() === b.toUpperCase();

export const tableLabel = ({ schema, alias, identifier, name }: DocsRelation): string =>
  `${schema}.${alias ?? identifier ?? name}`;

/** The one of dbt's databases that the connection is to: the one that it names, or else that of most models. */
function connectedDatabase(
  relations: DocsRelation[],
  { details }: Metadata,
): { name: string; isNamed: boolean } {
  const models = new Map<string, number>();
  for (const { database, resource_type } of relations) {
    const name = (database ?? "").toUpperCase();
    models.set(name, (models.get(name) ?? 0) + Number(resource_type === "model"));
  }
  const named = (details?.["project-id"] ?? details?.dbname ?? details?.db)?.toUpperCase();
  if (named && models.has(named)) return { name: named, isNamed: true };
  return { name: [...models].sort((a, b) => b[1] - a[1])[0]?.[0] ?? "", isNamed: false };
}

/** Each relation that dbt-metabase exports, with its table by database, schema and name. */
export function matchTables(manifest: DocsManifest, metadata: Metadata, schemas: string[]): TableMatch[] {
  const fallback = metadata.details?.["dataset-id"] ?? metadata.details?.dbname ?? "public";
  const tables = new Map(
    metadata.tables.map((table) => {
      const path = [table.db?.split(".")[0], table.schema || fallback, table.name];
      return [path.filter(Boolean).join(".").toUpperCase(), table];
    }),
  );
  const relations = [...Object.values(manifest.nodes), ...Object.values(manifest.sources)].filter(
    ({ resource_type, config }) =>
      ["model", "source"].includes(resource_type) && config?.materialized !== "ephemeral",
  );
  const connected = connectedDatabase(relations, metadata);
  const isAtHome = ({ database }: DocsRelation): boolean => sameName(database ?? "", connected.name);
  const labelsAtHome = new Set(relations.filter(isAtHome).map((each) => tableLabel(each).toUpperCase()));
  return relations
    .filter(({ schema }) => schemas.length === 0 || schemas.some((wanted) => matchesPattern(wanted, schema)))
    .map((relation) => {
      const [label, whole] = [tableLabel(relation), `${relation.database}.${tableLabel(relation)}`];
      const table = tables.get(label.toUpperCase());
      if (!table) return { label, relation, table: tables.get(whole.toUpperCase()), isNamesake: false };
      const isNamesake = !isAtHome(relation) && (connected.isNamed || labelsAtHome.has(label.toUpperCase()));
      return isNamesake
        ? { label: whole, relation, table: undefined, isNamesake }
        : { label, relation, table, isNamesake };
    });
}

/** dbt-metabase looks at schema and name alone, so it would write their docs to another database's table. */
export function withoutNamesakes(manifest: DocsManifest, matches: TableMatch[]): DocsManifest {
  const namesakes = new Set(matches.filter(({ isNamesake }) => isNamesake).map(({ relation }) => relation));
  const kept = (relations: DocsManifest["nodes"]): DocsManifest["nodes"] =>
    Object.fromEntries(Object.entries(relations).filter(([, relation]) => !namesakes.has(relation)));
  return { ...manifest, nodes: kept(manifest.nodes), sources: kept(manifest.sources) };
}

/** The tables, and the documented columns of visible tables, that Metabase doesn't have. */
export function unseen(matches: TableMatch[]): string[] {
  return matches.flatMap(({ label, relation, table }) => {
    if (!table) return [label];
    return Object.values(table.visibility_type ? {} : (relation.columns ?? {}))
      .filter((column) => !table.fields.some((field) => sameName(field.name, column.name)))
      .map((column) => `${label}.${column.name}`);
  });
}

function adopt(documented: Documented, current: Record<string, unknown>): void {
  const meta = { ...documented.config?.meta, ...documented.meta };
  for (const key of ["display_name", "description", "visibility_type", "caveats", "points_of_interest"]) {
    const isSetInDbt = `metabase.${key}` in meta || (key === "description" && documented.description?.trim());
    if (!isSetInDbt && current[key]) meta[`metabase.${key}`] = current[key];
  }
  documented.meta = meta;
}

/**
 * Where dbt says nothing, dbt-metabase erases what people typed in Metabase and shows what they hid.
 * This writes Metabase's present values into the manifest in those places, so that they stay.
 */
export function keepMetabaseEdits(matches: TableMatch[]): void {
  for (const { relation, table } of matches) {
    if (!table) continue;
    adopt(relation, table);
    for (const column of Object.values(relation.columns ?? {})) {
      const field = table.fields.find(({ name }) => sameName(name, column.name));
      if (field) adopt(column, field);
    }
  }
}
