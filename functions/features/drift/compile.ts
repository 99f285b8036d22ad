// Compiles the nodes that are Hightouch models. It happens in the job, which holds no key to Hightouch.

import { join } from "node:path";
import * as z from "zod";
import type { RetryConfig } from "../../config/retry.ts";
import { type Manifest, readManifest } from "../../dbt/manifest.ts";
import { faultError } from "../../dbt/process/planning.ts";
import type { DbtSession } from "../../dbt/process/session.ts";
import { exactSet, writeStateDir } from "../../dbt/run-results.ts";
import type { Redact } from "../../lib/secrets.ts";
import type { DbtCommand } from "../../ports/dbt.ts";
import { type DocumentOf, defineFormat } from "../../store/documents.ts";
import { dialectOf } from "../../warehouse/dialects.ts";
import { hightouchNodes, knownTableSchema, knownTables, sourceSchema, sourcesOf } from "./sources.ts";
import { sqlRejectionReason } from "./state.ts";

export const compiledFormat = defineFormat(1, {
  release: z.string(),
  run_date: z.string(),
  dialect: z.string(),
  sources: z.array(sourceSchema),
  tables: z.array(knownTableSchema),
});

export type Compiled = DocumentOf<typeof compiledFormat>;

/** What the latest check compared. */
export const COMPILED_KEY = "hightouch/compiled.json";

export async function compileSources(
  dbt: DbtSession,
  retry: RetryConfig,
  redact: Redact,
): Promise<Omit<Compiled, "release" | "run_date">> {
  const manifestAfter = async (command: DbtCommand): Promise<Manifest> => {
    const outcome = await dbt.run(command);
    if (outcome.fault) throw faultError(outcome, retry);
    return readManifest(join(outcome.targetPath, "manifest.json"));
  };
  let manifest = await manifestAfter({ kind: "parse" });
  const ids = hightouchNodes(manifest).map(({ unique_id }) => unique_id);
  if (ids.length > 0) {
    const stateDir = await writeStateDir(join(dbt.workDir, "state"), exactSet(ids));
    manifest = await manifestAfter({ kind: "compile", stateDir });
  }
  return {
    dialect: dialectOf(manifest.metadata.adapter_type).name,
    tables: knownTables(manifest),
    sources: sourcesOf(manifest).map((source) => {
      const problem = sqlRejectionReason(source.sql, redact);
      return problem ? { ...source, sql: "", problem: `Its compiled SQL ${problem}` } : source;
    }),
  };
}
