// Checks the late sources that have arrived. It follows the build, so that it never delays the data.

import { faultError } from "../dbt/process/planning.ts";
import type { Step } from "../runner/step.ts";
import { requireBuildState } from "../runs/build-state.ts";
import type { RunContext } from "../runs/context.ts";
import {
  judgeSources,
  pendingSources,
  type SourceFreshness,
  sourcesFormat,
  sourcesKey,
} from "../runs/sources.ts";
import { readDocument } from "../store/documents.ts";
import { freshnessResult, readSourcesArtifact, saveFreshness } from "./shared/freshness-report.ts";

async function findArrived({
  run,
  services,
}: RunContext): Promise<{ all: SourceFreshness[]; arrived: SourceFreshness[] }> {
  const all = (await readDocument(services.store, sourcesKey(run), sourcesFormat))?.sources ?? [];
  const unchecked = all.filter(({ status }) => status === "pending");
  if (unchecked.length === 0) return { all, arrived: [] };
  const stillPending = pendingSources(run, (await requireBuildState(services.store, run)).plan);
  return { all, arrived: unchecked.filter(({ unique_id }) => !stillPending.has(unique_id)) };
}

export const step: Step = {
  async skip(context) {
    return (await findArrived(context)).arrived.length > 0 ? undefined : "No late source is left to check";
  },
  run: (context) =>
    context.withDbt(async (dbt) => {
      const { all, arrived } = await findArrived(context);
      const { plan } = await requireBuildState(context.services.store, context.run);
      const outcome = await dbt.run({
        kind: "freshness",
        selection: { select: arrived.map(({ name }) => `source:${name}`) },
      });
      if (outcome.fault) throw faultError(outcome, context.config.retry);
      await dbt.keep(outcome, "sources.json");
      const artifact = await readSourcesArtifact(outcome);
      const checked = judgeSources(
        plan,
        arrived.map(({ unique_id }) => unique_id),
        artifact,
        new Set(),
      );
      const updated = all.map(
        (source) => checked.find(({ unique_id }) => unique_id === source.unique_id) ?? source,
      );
      await saveFreshness(context, updated, artifact);
      return freshnessResult(checked);
    }),
};
