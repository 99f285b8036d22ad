// Checks freshness again just before a build: of late sources that have arrived, and of those that were stale.
import { faultError } from "../dbt/process/planning.ts";
import { selectorOfSource } from "../dbt/selection/source-selector.ts";
import type { Step } from "../runner/step.ts";
import { requireBuildState } from "../runs/build-state.ts";
import { recordLeftovers } from "../runs/caveats/upstream.ts";
import { judgeSources, sourcesToCheckAgain } from "../runs/sources.ts";
import { freshnessResult, readSourcesArtifact, saveFreshness } from "./shared/freshness-report.ts";

export const step: Step = {
  async skip(context) {
    const state = await requireBuildState(context.services.store, context.run);
    return sourcesToCheckAgain(context, state).length > 0 ? undefined : "No source is left to check";
  },
  run: (context) =>
    context.withDbt(async (dbt) => {
      const state = await requireBuildState(context.services.store, context.run);
      const due = sourcesToCheckAgain(context, state);
      const outcome = await dbt.run({
        kind: "freshness",
        selection: {
          select: due.flatMap(({ unique_id }) => state.plan.graph[unique_id] ?? []).map(selectorOfSource),
        },
      });
      if (outcome.fault) throw faultError(outcome, context.config.retry);
      await dbt.keep(outcome, "sources.json");
      const artifact = await readSourcesArtifact(outcome);
      const ids = due.map(({ unique_id }) => unique_id);
      const checked = judgeSources(state.plan, ids, artifact, new Set());
      const byId = new Map(checked.map((source) => [source.unique_id, { ...source, checked_again: true }]));
      const updated = state.sources.map((source) => byId.get(source.unique_id) ?? source);
      await saveFreshness(context, state, updated, artifact);
      if (context.run.request.step === undefined)
        await recordLeftovers(context, await requireBuildState(context.services.store, context.run));
      return freshnessResult(checked);
    }),
};
