// Copies dbt's descriptions to Metabase, for every table that Metabase has seen.
import * as z from "zod";
import type { MetabaseConfig } from "../../config/integrations/metabase.ts";
import { listSome } from "../../lib/text.ts";
import type { Clock } from "../../ports/clock.ts";
import { ServiceError } from "../service-error.ts";
import { findDatabase, type Metabase } from "./client.ts";
import { type DocsExport, exportDocs } from "./dbt-metabase.ts";
import {
  type DocsManifest,
  keepMetabaseEdits,
  matchTables,
  metadataSchema,
  type TableMatch,
  unseen,
  withoutNamesakes,
} from "./docs-manifest.ts";
import { resolveForeignKeys } from "./foreign-keys.ts";

const SYNC_POLL_MS = 5000;
/** Metabase sends every column of the database at once, at about 1.3 KB each. */
const MAX_METADATA_MEGABYTES = 256;

export interface DocsOutcome {
  database: string;
  /** How many models and sources dbt has, and how many of them Metabase has too. */
  tables: number;
  matched: number;
  unseen: string[];
  /** What else was not copied, each as a sentence without its full stop. */
  problems?: string[];
}

async function readMatches(
  metabase: Metabase,
  databaseId: number,
  manifest: DocsManifest,
  config: MetabaseConfig,
): Promise<TableMatch[]> {
  const query = { include_hidden: true, include_sensitive_fields: true };
  const metadata = await metabase.json(
    { path: `/api/database/${databaseId}/metadata`, query, maxAnswerMegabytes: MAX_METADATA_MEGABYTES },
    metadataSchema,
  );
  return matchTables(manifest, metadata, config.docs.schemas);
}

function outcomeOf(matches: TableMatch[], database: string): DocsOutcome {
  const matched = matches.filter(({ table }) => table).length;
  return { database, tables: matches.length, matched, unseen: unseen(matches) };
}

/** Reads only. */
export async function previewDocs(
  metabase: Metabase,
  manifest: DocsManifest,
  config: MetabaseConfig,
): Promise<DocsOutcome> {
  const database = await findDatabase(metabase, config.database ?? "");
  return outcomeOf(await readMatches(metabase, database.id, manifest, config), database.name);
}

/** Changes `manifest`. */
export async function syncDocs(
  metabase: Metabase,
  clock: Clock,
  job: Omit<DocsExport, "databaseName" | "schemas">,
): Promise<DocsOutcome> {
  const { manifest, config, signal } = job;
  const database = await findDatabase(metabase, config.database ?? "");
  const path = `/api/database/${database.id}/sync_schema`;
  await metabase.json({ method: "POST", path, repeatable: true }, z.object({ status: z.literal("ok") }));

  // The sync is queued and has no id. Only the tables' appearing shows that it is done.
  const deadlineMs = clock.nowMs() + config.docs.sync_timeout.ms;
  let matches = await readMatches(metabase, database.id, manifest, config);
  while (unseen(matches.filter(({ isNamesake }) => !isNamesake)).length > 0 && clock.nowMs() < deadlineMs) {
    await clock.sleep(Math.min(SYNC_POLL_MS, deadlineMs - clock.nowMs()), signal);
    matches = await readMatches(metabase, database.id, manifest, config);
  }
  if (!matches.some(({ table }) => table)) {
    const labels = matches.map(({ label }) => label);
    const wanted = labels.length > 0 ? `, such as ${listSome(labels, 3)}` : "";
    throw new ServiceError(
      `Metabase has none of dbt's tables in ${database.name}${wanted}. Check metabase.database and metabase.docs.schemas.`,
    );
  }

  if (!config.docs.overwrite) keepMetabaseEdits(matches);
  const schemas = [...new Set(matches.map(({ relation }) => relation.schema))];
  const problems = resolveForeignKeys(manifest, matches);
  problems.push(
    ...(await exportDocs({
      ...job,
      manifest: withoutNamesakes(manifest, matches),
      databaseName: database.name,
      schemas,
    })),
  );
  return { ...outcomeOf(matches, database.name), ...(problems.length > 0 && { problems }) };
}
