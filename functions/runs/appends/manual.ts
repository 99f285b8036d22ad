// Tells runs what a manual dbt did to incremental tables: above all, that one has had a full refresh.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { GraphNode } from "../../dbt/graph.ts";
import { isGoodStatus } from "../../dbt/ledger.ts";
import { graphOf, readManifest } from "../../dbt/manifest.ts";
import type { RunResults } from "../../dbt/run-results.ts";
import { isoTime } from "../../ports/clock.ts";
import type { Services } from "../services.ts";
import { recordWriters, type TableWriter } from "./stored.ts";

export async function recordManualAppends(
  { store, clock }: Services,
  targetPath: string,
  { args, results }: RunResults,
): Promise<void> {
  const path = join(targetPath, "manifest.json");
  if (!existsSync(path)) return;
  const graph = graphOf(await readManifest(path));
  const by = "manual";
  const writes = results.flatMap(({ unique_id, status }): [GraphNode, TableWriter][] => {
    const node = graph[unique_id];
    if (node?.materialized !== "incremental" || status === "skipped") return [];
    const replaced =
      args.full_refresh === true &&
      !args.empty &&
      isGoodStatus(status) &&
      !node.traits.includes("never-full-refresh");
    return [[node, replaced ? { by, full_refresh: { at: isoTime(clock.nowMs()), by } } : { by }]];
  });
  await recordWriters(store, writes);
}
