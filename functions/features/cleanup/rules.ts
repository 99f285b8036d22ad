// What may be dropped. Each function returns the reason to keep something, or undefined when there is none.

import { formatPercent } from "../../config/percentage.ts";
import type { OrphansConfig, StaleSchemasConfig } from "../../config/steps/cleanup.ts";
import type { Duration } from "../../config/values.ts";
import { formatDuration, formatNumber } from "../../lib/text.ts";
import type { CatalogEntry, Relation, SchemaRef, TableDetails } from "../../ports/warehouse.ts";
import { matchesPattern } from "../../warehouse/patterns.ts";
import { isRebuildable, type ProjectRelations, relationKey } from "./project-relations.ts";
import type { ProjectHistory } from "./state.ts";

export type Table = CatalogEntry & TableDetails;

export interface ProjectFacts {
  project: ProjectRelations;
  history: ProjectHistory;
  /** The tables that sunup.yml names, and sunup's own. */
  configured: Relation[];
}

const AUDIT_SUFFIX = /_?dbt_test__audit$/i;
const SYSTEM_SCHEMAS = ["main", "information_schema", "pg_catalog"];

const sameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

function whyIrreplaceable(table: Table, { history, configured }: ProjectFacts): string | undefined {
  if (table.kind === "other") return "not a plain table or view";
  if (
    configured.some(
      ({ schema, name }) => matchesPattern(schema, table.schema) && matchesPattern(name, table.name),
    )
  ) {
    return "sunup.yml uses it";
  }
  const role = history.relations[relationKey(table)]?.role;
  if (role && !isRebuildable(role)) {
    return role === "source" || role === "snapshot" ? `it was a ${role}` : `it was materialized as ${role}`;
  }
  const isSnapshot = table.columns.some(({ name }) => history.snapshot_columns.includes(name.toLowerCase()));
  return table.kind === "table" && isSnapshot ? "it has a snapshot's columns" : undefined;
}

export function whyKeepTable(table: Table, facts: ProjectFacts, config: OrphansConfig): string | undefined {
  const { project, history } = facts;
  const { database, schema, name } = table;
  const spellings = [name, `${schema}.${name}`, `${database}.${schema}.${name}`];
  if (config.keep.some((pattern) => spellings.some((spelling) => matchesPattern(pattern, spelling)))) {
    return "listed in keep";
  }
  const irreplaceable = whyIrreplaceable(table, facts);
  if (irreplaceable) return irreplaceable;
  if (/__dbt_(tmp|backup)/i.test(name)) return "a running dbt may be using it";
  if (AUDIT_SUFFIX.test(schema)) return "dbt stores test failures here";
  // With another target or other vars, every name in the manifest shifts.
  if (!project.buildsIn(table)) return "this dbt target builds nothing in its schema";
  if (table.kind === "view" && project.mayHoldRenamedPointer(schema))
    return "it may point to a model's latest version";
  if (history.relations[relationKey(table)]) return undefined;
  if (config.only_former_models) return "never seen in the dbt project";
  const holdsSources = Object.values(history.relations).some(
    (claim) => claim.role === "source" && sameName(claim.schema, schema),
  );
  return holdsSources ? "never seen in the dbt project, and its schema holds sources" : undefined;
}

/** Such a schema is no candidate at all, whatever matches it. */
export function isSchemaInUse(schema: string, { project, configured }: ProjectFacts): boolean {
  const audited = schema.replace(AUDIT_SUFFIX, "");
  return (
    SYSTEM_SCHEMAS.includes(schema.toLowerCase()) ||
    audited === "" ||
    [schema, audited].some((name) => project.claimsIn(name).length > 0) ||
    configured.some((table) => sameName(table.schema, schema))
  );
}

export function whyKeepSchema(
  { schema }: SchemaRef,
  contents: Table[],
  facts: ProjectFacts,
  config: StaleSchemasConfig,
): string | undefined {
  if (config.keep.some((pattern) => matchesPattern(pattern, schema))) return "listed in keep";
  const claims = Object.values(facts.history.relations);
  if (claims.some((claim) => claim.role === "source" && sameName(claim.schema, schema)))
    return "it held a source";
  for (const table of contents) {
    const reason = whyIrreplaceable(table, facts);
    if (reason) return `it holds ${table.name}: ${reason}`;
  }
  return undefined;
}

/** `lastUsedMs` holds each sign of use, with undefined for one that is unknown. */
export function whyTooYoung(
  lastUsedMs: (number | undefined)[],
  nowMs: number,
  olderThan: Duration,
): string | undefined {
  const ageMs = nowMs - Math.max(...lastUsedMs.map((ms) => ms ?? Number.NaN));
  if (!Number.isFinite(ageMs)) return "its age is unknown";
  return ageMs >= olderThan.ms
    ? undefined
    : `unused for ${formatDuration(Math.max(ageMs, 0))} of ${formatDuration(olderThan.ms)}`;
}

/** Past the cap nothing goes: dropping up to it would empty a schema within a few nights. */
export function whyOverCap(due: number, total: number, maxShare: number, noun: string): string | undefined {
  // 0.07 * 100 is slightly over 7.
  if (due <= Math.ceil(total * maxShare - 1e-9)) return undefined;
  return `${formatNumber(due)} of ${formatNumber(total)} ${noun} are due, which is over the max_share of ${formatPercent(maxShare)}`;
}
