// The record of what a job last built, node by node.
import * as z from "zod";
import { isBackfill } from "../config/jobs.ts";
import { outcomeOf } from "../dbt/ledger.ts";
import { countedNodes } from "../dbt/plan.ts";
import { messageOf } from "../lib/errors.ts";
import { defineFormat } from "../store/documents.ts";
import type { BuildState } from "./build-state.ts";
import type { RunContext } from "./context.ts";
import { artifactKey, lastGoodManifestKey } from "./keys.ts";
import type { RunRecord } from "./record.ts";

export const lastGoodNodesFormat = defineFormat(1, {
  nodes: z.record(z.string(), z.object({ run: z.string(), code: z.string(), target: z.string().optional() })),
});

export const lastGoodNodesKey = (job: string): string => `latest/${job}/nodes.json`;

/** A backfill is a new job each time, so its records would pile up where nobody looks. */
export const keepsLastGood = (run: RunRecord): boolean =>
  run.request.step === undefined && !isBackfill(run.job);

export function unbuiltNodes({ plan, ledger }: BuildState): string[] {
  return countedNodes(plan).filter((id) => outcomeOf(ledger, id) !== "succeeded");
}

/** Only for a run that has built all: a copy needs no memory, and a build that leaves some unbuilt merges for itself. */
export async function copyLastGoodManifest(
  { run, services, log }: RunContext,
  state: BuildState,
): Promise<void> {
  if (run.halt || !keepsLastGood(run) || unbuiltNodes(state).length > 0) return;
  await services.store
    .copy(artifactKey(run, "manifest.json"), lastGoodManifestKey(run.job))
    .catch((error) => {
      log({ severity: "WARNING", message: `The last good manifest was not updated: ${messageOf(error)}` });
    });
}
