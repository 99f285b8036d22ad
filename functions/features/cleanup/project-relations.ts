// The relations that a dbt manifest uses. Case is ignored, so a near match keeps a table.

import type { Manifest, ManifestNode } from "../../dbt/manifest.ts";
import type { Relation, SchemaRef } from "../../ports/warehouse.ts";
import { DIALECTS } from "../../warehouse/dialects.ts";
import { matchesPattern } from "../../warehouse/patterns.ts";

export const relationKey = ({ database, schema, name }: Relation): string =>
  JSON.stringify([database, schema, name].map((part) => part.toLowerCase()));

export interface Claim extends Relation {
  /** `source`, `snapshot`, `seed`, `test`, `function`, or a model's materialization. */
  role: string;
  enabled: boolean;
}

/** Any other role may hold history: a source, a snapshot, an incremental model, a materialization of the user's. */
export function isRebuildable(role: string): boolean {
  return ["table", "view", "materialized_view", "ephemeral", "seed", "test"].includes(role);
}

interface CleanupConfigs {
  snapshot_meta_column_names?: Record<string, string | null> | null;
  latest_version_pointer?: { alias?: string | null } | null;
}

const ANY = "*";
const BUILT_TYPES = ["model", "seed", "snapshot", "function"];
const DBT_MACROS = new RegExp(`^macro\\.dbt(${DIALECTS.map(({ name }) => `_${name}`).join("|")})?\\.`);
const unquote = (text: string): string => text.replace(/[`"]/g, "").trim();

function claimsOf(node: ManifestNode, enabled: boolean): Claim[] {
  const { resource_type: type, config } = node;
  const storesFailures = type === "test" && Boolean(node.relation_name);
  if (!BUILT_TYPES.includes(type) && type !== "source" && !storesFailures) return [];
  // It has an alias but no relation, so an old table of that name is a true orphan.
  if (config?.materialized === "ephemeral" && enabled) return [];
  const names = [node.identifier ?? node.alias ?? node.name];
  // dbt can point a view at a model's latest version, and leaves that view out of the manifest.
  if (node.version != null)
    names.push((config as CleanupConfigs)?.latest_version_pointer?.alias ?? node.name, node.name);
  return names.map((name) => ({
    database: unquote(node.database || ANY),
    schema: unquote(node.schema || ANY),
    name: unquote(name),
    role: type === "model" ? (config?.materialized ?? "view") : type,
    enabled: enabled && config?.enabled !== false,
  }));
}

export class ProjectRelations {
  readonly claims: Claim[];
  /** The columns that mark a snapshot, in lower case, with this project's own names for them. */
  readonly snapshotColumns: string[];
  readonly #exact: Set<string>;
  readonly #wild: Claim[];
  readonly #schemasWithRenamedPointers: Set<string>;

  constructor(manifest: Manifest) {
    const enabled = [manifest.nodes, manifest.sources, manifest.functions].flatMap((nodes) =>
      Object.values(nodes ?? {}),
    );
    const disabled = Object.values(manifest.disabled ?? {}).flat();
    this.claims = [
      ...disabled.flatMap((node) => claimsOf(node, false)),
      ...enabled.flatMap((node) => claimsOf(node, true)),
    ];
    this.#exact = new Set(this.claims.map(relationKey));
    this.#wild = this.claims.filter((claim) => relationKey(claim).includes(ANY));

    const renamed = [...enabled, ...disabled].map(
      (node) => (node.config as CleanupConfigs)?.snapshot_meta_column_names?.dbt_scd_id,
    );
    this.snapshotColumns = [
      ...new Set(["dbt_scd_id", ...renamed].flatMap((name) => name?.toLowerCase() ?? [])),
    ];

    const ownMacros = Object.entries(manifest.macros ?? {}).filter(([id]) => !DBT_MACROS.test(id));
    const renamesPointers = ownMacros.some(([id]) => id.includes("latest_version_pointer"));
    this.#schemasWithRenamedPointers = new Set(
      enabled.flatMap(
        (node) => (renamesPointers && node.version != null && node.schema?.toLowerCase()) || [],
      ),
    );
  }

  has(table: Relation): boolean {
    return (
      this.#exact.has(relationKey(table)) ||
      this.#wild.some((claim) =>
        (["database", "schema", "name"] as const).every((part) => matchesPattern(claim[part], table[part])),
      )
    );
  }

  buildsIn(schema: SchemaRef): boolean {
    const key = relationKey({ ...schema, name: "" });
    return this.claims.some(
      (claim) =>
        claim.enabled &&
        !["source", "test"].includes(claim.role) &&
        relationKey({ ...claim, name: "" }) === key,
    );
  }

  /** By name alone, in any database. */
  claimsIn(schema: string): Claim[] {
    const name = schema.toLowerCase();
    return this.claims.filter((claim) => claim.schema.toLowerCase() === name);
  }

  mayHoldRenamedPointer(schema: string): boolean {
    return this.#schemasWithRenamedPointers.has(schema.toLowerCase());
  }
}
