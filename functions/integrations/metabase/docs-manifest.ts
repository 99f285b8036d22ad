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
  /** Where a table has no schema of its own. */
  details: z.object({ "dataset-id": z.string().nullish() }).nullish(),
  tables: z.array(
    z.object({
      ...settable,
      schema: z.string().nullish(),
      caveats: z.string().nullish(),
      points_of_interest: z.string().nullish(),
      fields: z.array(z.object(settable)).default([]),
    }),
  ),
});

export type Metadata = z.output<typeof metadataSchema>;
type DocsTable = Metadata["tables"][number];

interface Documented {
  name: string;
  description?: string;
  meta?: Record<string, unknown>;
  config?: { materialized?: string; meta?: Record<string, unknown> };
}

interface DocsRelation extends Documented {
  resource_type: string;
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
}

const sameName = (a: string, b: string): boolean => a.toUpperCase() === b.toUpperCase();

/** Each relation that dbt-metabase exports, with the table that it will write to. */
export function matchTables(manifest: DocsManifest, metadata: Metadata, schemas: string[]): TableMatch[] {
  const fallback = metadata.details?.["dataset-id"] ?? "public";
  const tables = new Map(
    metadata.tables.map((table) => [`${table.schema || fallback}.${table.name}`.toUpperCase(), table]),
  );
  return [...Object.values(manifest.nodes), ...Object.values(manifest.sources)]
    .filter(
      ({ resource_type, config }) =>
        ["model", "source"].includes(resource_type) && config?.materialized !== "ephemeral",
    )
    .filter(({ schema }) => schemas.length === 0 || schemas.some((wanted) => matchesPattern(wanted, schema)))
    .map((relation) => {
      const label = `${relation.schema}.${relation.alias ?? relation.identifier ?? relation.name}`;
      return { label, relation, table: tables.get(label.toUpperCase()) };
    });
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
