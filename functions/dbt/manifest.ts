// Reads dbt's manifest.json into the small graph that a run keeps.
import { readFile, stat } from "node:fs/promises";
import { PermanentError } from "../lib/errors.ts";
import { incrementalTraits, relationFacts, withMacros } from "./appends/traits.ts";
import { type GraphNode, type ProjectGraph, reach } from "./graph.ts";

export const MAX_MANIFEST_BYTES = 400 * 2 ** 20;

type Threshold = { count?: number | null } | null;

/** dbt adds fields without a new schema version, so nothing but the id is relied on. */
export interface ManifestNode {
  unique_id: string;
  resource_type: string;
  name: string;
  package_name?: string;
  source_name?: string;
  version?: string | number | null;
  label?: string | null;
  url?: string | null;
  original_file_path?: string;
  database?: string | null;
  schema?: string | null;
  alias?: string;
  identifier?: string;
  relation_name?: string | null;
  raw_code?: string;
  compiled?: boolean;
  compiled_code?: string | null;
  compiled_path?: string | null;
  tags?: string[];
  group?: string | null;
  /** An exposure's. */
  owner?: unknown;
  meta?: Record<string, unknown>;
  loaded_at_field?: string | null;
  freshness?: { warn_after?: Threshold; error_after?: Threshold; filter?: string | null } | null;
  depends_on?: { nodes?: string[] };
  config?: {
    enabled?: boolean;
    materialized?: string;
    incremental_strategy?: string | null;
    unique_key?: unknown;
    on_error?: string | null;
    tags?: string | string[];
    meta?: Record<string, unknown>;
  };
}

type Section = Record<string, ManifestNode>;

export interface Manifest {
  metadata: { project_name?: string; dbt_version?: string; adapter_type?: string };
  nodes: Section;
  sources?: Section;
  unit_tests?: Section;
  functions?: Section;
  exposures?: Section;
  metrics?: Section;
  semantic_models?: Section;
  disabled?: Record<string, ManifestNode[]> | null;
  macros?: Record<string, { package_name?: string; macro_sql?: string }>;
  groups?: Record<string, { name: string; owner?: Record<string, unknown> }>;
  selectors?: Record<string, { default?: boolean }>;
}

export async function readManifest(path: string): Promise<Manifest> {
  if ((await stat(path)).size > MAX_MANIFEST_BYTES) {
    throw new PermanentError(
      `dbt's manifest.json is larger than the limit of ${MAX_MANIFEST_BYTES / 2 ** 20} MB.`,
    );
  }
  return JSON.parse((await readFile(path)).toString());
}

function displayName(node: ManifestNode): string {
  if (node.resource_type === "source") return `${node.source_name}.${node.name}`;
  return node.resource_type === "model" && node.version != null ? `${node.name}.v${node.version}` : node.name;
}

/** `meta.owner`, else the group's owner. Either may be a name or a map such as {name, email, slack}. */
function ownerOf(node: ManifestNode, groupOwners: Map<string, unknown>): GraphNode["owner"] {
  const meta = { ...node.meta, ...node.config?.meta };
  const owner = meta.owner ?? meta.owners ?? node.owner ?? groupOwners.get(node.group ?? "");
  const words = (value: unknown): string | undefined =>
    [value]
      .flat()
      .filter((item) => typeof item === "string" && item !== "")
      .join(", ") || undefined;
  const fields: Record<string, unknown> = words(owner) ? { name: owner } : Object(owner);
  const name = words(fields.name) ?? words(fields.email) ?? words(fields.slack);
  return name ? { name, slack: words(fields.slack ?? meta.slack) } : undefined;
}

function ownerNamesOf(node: ManifestNode, groupOwners: Map<string, unknown>): string[] | undefined {
  const meta = { ...node.meta, ...node.config?.meta };
  const names = [meta.owner, meta.owners, node.owner, node.group, groupOwners.get(node.group ?? "")]
    .flat()
    .flatMap((owner) => [owner, ...["name", "email", "slack"].flatMap((key) => Object(owner)[key])])
    .filter((name) => typeof name === "string" && name !== "");
  return names.length > 0 ? [...new Set(names)] : undefined;
}

const READS_SCHEMAS = /\{[{%][^}]*?\b(database_)?schemas\b/;

function traitsOf(node: ManifestNode, { metadata, macros = {} }: Manifest): GraphNode["traits"] {
  const { dbt_version = "" } = metadata;
  const { materialized, incremental_strategy: strategy, unique_key: key } = node.config ?? {};
  const incremental = materialized === "incremental";
  const replacesRows =
    strategy === "microbatch" || strategy === "insert_overwrite" || [key ?? []].flat().length > 0;
  const { warn_after, error_after } = node.freshness ?? {};
  const traits = {
    microbatch: incremental && strategy === "microbatch",
    "append-only": incremental && (strategy === "append" || !replacesRows),
    // dbt lists an empty file, and then leaves it out of every build without a word.
    empty: ["model", "test", "snapshot"].includes(node.resource_type) && node.raw_code?.trim() === "",
    "has-freshness": warn_after?.count != null || error_after?.count != null,
    // Before 1.12, dbt keeps this key and ignores it.
    "continues-on-error": node.config?.on_error === "continue" && !/^1\.(\d|1[01])\./.test(dbt_version),
    disabled: node.config?.enabled === false,
    "reads-schemas":
      node.resource_type === "operation" &&
      node.tags?.includes("on-run-end") &&
      READS_SCHEMAS.test(withMacros(node.raw_code ?? "", node, macros)),
  };
  return Object.keys(traits).filter((trait) => traits[trait as keyof typeof traits]);
}

function loadedAtOf({
  relation_name: relation,
  loaded_at_field: field,
  freshness,
}: ManifestNode): GraphNode["loaded_at"] {
  return relation && field ? { relation, field, filter: freshness?.filter ?? undefined } : undefined;
}

export function graphOf(manifest: Manifest): ProjectGraph {
  const groupOwners = new Map(Object.values(manifest.groups ?? {}).map(({ name, owner }) => [name, owner]));
  const { sources, nodes, unit_tests, functions, exposures, metrics, semantic_models } = manifest;
  const sections = [sources, nodes, unit_tests, functions, exposures, metrics, semantic_models];
  return Object.fromEntries(
    sections
      .flatMap((section) => Object.values(section ?? {}))
      .map((node): [string, GraphNode] => [
        node.unique_id,
        {
          type: node.resource_type,
          name: displayName(node),
          ...(node.source_name?.includes(".") && { source_name: node.source_name }),
          parents: [...new Set(node.depends_on?.nodes)],
          tags: [...new Set([node.tags ?? [], node.config?.tags ?? []].flat())],
          file: node.original_file_path,
          materialized: node.config?.materialized,
          owner: ownerOf(node, groupOwners),
          owner_names: ownerNamesOf(node, groupOwners),
          ...(node.resource_type === "exposure" && {
            label: node.label || undefined,
            url: node.url || undefined,
          }),
          loaded_at: loadedAtOf(node),
          ...relationFacts(node),
          traits: [...traitsOf(node, manifest), ...incrementalTraits(node, manifest.macros)],
        },
      ]),
  );
}

export function hasDefaultSelector(manifest: Manifest): boolean {
  return Object.values(manifest.selectors ?? {}).some((selector) => selector.default);
}

export const READS_CLOCK = /run_started_at|modules\.datetime|invocation_id|py_current_timestring/;

/** Whether a config could have been computed from the time, which dbt's parse cache would freeze. */
export function mayReadClock(manifest: Manifest): boolean {
  const readsClock = (code = ""): boolean => READS_CLOCK.test(code);
  const { nodes, macros = {}, metadata } = manifest;
  const macrosOf = (user: object | undefined): string[] => Object(user).depends_on?.macros ?? [];
  const isDbts = (id: string): boolean =>
    ["dbt", `dbt_${metadata.adapter_type}`].includes(macros[id]?.package_name ?? "");
  const own = Object.keys(macros).filter((id) => macros[id]?.package_name === metadata.project_name);
  const called = reach([...own, ...Object.values(nodes).flatMap(macrosOf)], (id) => macrosOf(macros[id]));
  return (
    Object.values(nodes).some((node) => readsClock(node.raw_code)) ||
    [...called].some((id) => !isDbts(id) && readsClock(macros[id]?.macro_sql))
  );
}
