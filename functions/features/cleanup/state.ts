// What the clean-ups store between runs: the manifest lacks a removed node, and DuckDB keeps no ages.
import * as z from "zod";
import type { Manifest } from "../../dbt/manifest.ts";
import { PermanentError } from "../../lib/errors.ts";
import type { Store } from "../../ports/store.ts";
import type { Relation, SchemaRef } from "../../ports/warehouse.ts";
import { type DocumentOf, defineFormat, updateDocument } from "../../store/documents.ts";
import { isRebuildable, type ProjectRelations, relationKey } from "./project-relations.ts";

const historyFormat = defineFormat(1, {
  project: z.string(),
  snapshot_columns: z.array(z.string()),
  /** All that a manifest ever claimed, by `relationKey`. */
  relations: z.record(
    z.string(),
    z.object({
      database: z.string(),
      schema: z.string(),
      name: z.string(),
      role: z.string(),
      last_seen_ms: z.number(),
    }),
  ),
});

export type ProjectHistory = DocumentOf<typeof historyFormat>;

export interface CleanupRun {
  store: Store;
  /** Tells one step's documents from the other's, so that each has a single writer. */
  step: string;
  run: string;
  nowMs: number;
}

/** Adds this run's manifest to the history, after checking that it is a manifest of the same project. */
export async function saveProjectHistory(
  { store, step, nowMs }: CleanupRun,
  manifest: Manifest,
  project: ProjectRelations,
  confirmedName: string | undefined,
): Promise<ProjectHistory> {
  const name = manifest.metadata.project_name;
  if (!name || !Object.values(manifest.nodes).some((node) => node.resource_type === "model")) {
    throw new PermanentError("dbt's manifest has no project name or no models, so nothing was dropped.");
  }
  const history = await updateDocument(store, `cleanup/${step}/project.json`, historyFormat, (known) => {
    const expected = confirmedName ?? known?.project ?? name;
    if (name !== expected) {
      throw new PermanentError(
        `The dbt project is now ${name}, not ${expected}, so nothing was dropped. If it was renamed, set cleanup.dbt_project to ${name}.`,
      );
    }
    const relations = known?.relations ?? {};
    for (const { enabled: _, ...claim } of project.claims) {
      // A rerun of an earlier night brings an earlier manifest, which must not lift a protection.
      const earlier = relations[relationKey(claim)]?.role ?? claim.role;
      const role = isRebuildable(claim.role) && !isRebuildable(earlier) ? earlier : claim.role;
      relations[relationKey(claim)] = { ...claim, role, last_seen_ms: nowMs };
    }
    const snapshot_columns = [...new Set([...(known?.snapshot_columns ?? []), ...project.snapshotColumns])];
    return { ...known, project: name, snapshot_columns, relations };
  });
  return history as ProjectHistory;
}

/** Forgets the former models whose tables have gone, so that a person's later table of that name is not taken for one. */
export async function forgetDropped(
  { store, step, nowMs }: CleanupRun,
  listings: { schema: SchemaRef; contents: Relation[] }[],
  dropped: Relation[],
): Promise<void> {
  const listed = new Set(listings.map(({ schema }) => relationKey({ ...schema, name: "" })));
  const present = new Set(listings.flatMap(({ contents }) => contents.map(relationKey)));
  for (const table of dropped) present.delete(relationKey(table));
  await updateDocument(store, `cleanup/${step}/project.json`, historyFormat, (known) => {
    const entries = Object.entries(known?.relations ?? {});
    const kept = entries.filter(
      ([key, claim]) =>
        present.has(key) ||
        claim.last_seen_ms === nowMs ||
        !isRebuildable(claim.role) ||
        !listed.has(relationKey({ ...claim, name: "" })),
    );
    return known && kept.length < entries.length
      ? { ...known, relations: Object.fromEntries(kept) }
      : undefined;
  });
}

const fingerprintsFormat = defineFormat(1, {
  sightings: z.record(
    z.string(),
    z.object({ fingerprint: z.string(), since_ms: z.number(), run: z.string() }),
  ),
});

/**
 * Records what each candidate looks like now, and returns since when it has looked the same.
 * What was first seen by this same run has no age yet. What is no longer a candidate is forgotten.
 */
export async function unchangedSince(
  { store, step, run, nowMs }: CleanupRun,
  fingerprints: [key: string, fingerprint: string][],
): Promise<Map<string, number>> {
  const saved = await updateDocument(store, `cleanup/${step}/sightings.json`, fingerprintsFormat, (known) => {
    const entries = fingerprints.map(([key, fingerprint]) => {
      const earlier = known?.sightings[key];
      return [key, earlier?.fingerprint === fingerprint ? earlier : { fingerprint, since_ms: nowMs, run }];
    });
    return { ...known, sightings: Object.fromEntries(entries) };
  });
  const aged = Object.entries(saved?.sightings ?? {}).filter(([, entry]) => entry.run !== run);
  return new Map(aged.map(([key, { since_ms }]) => [key, since_ms]));
}
