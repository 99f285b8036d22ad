// Keeps a run on one version of the code: when the project is edited under it, it is planned again.
import { isBackfill } from "../../config/jobs.ts";
import { Graph } from "../../dbt/graph.ts";
import { type Plan, planFormat } from "../../dbt/plan.ts";
import { faultError } from "../../dbt/process/planning.ts";
import { PermanentError } from "../../lib/errors.ts";
import { count, listSome } from "../../lib/text.ts";
import { parseCacheKeys } from "../../runner/perform.ts";
import type { StepContext } from "../../runner/step.ts";
import { type BuildState, planKey } from "../../runs/build-state.ts";
import { artifactKey } from "../../runs/keys.ts";
import { buildCount, type RunRecord } from "../../runs/record.ts";
import {
  judgeSources,
  type SourceFreshness,
  sourcesFormat,
  sourcesKey,
  sourcesOf,
} from "../../runs/sources.ts";
import { writeDocument } from "../../store/documents.ts";
import { checkDates } from "../dates/plan.ts";
import { changedNodes } from "./changed.ts";
import { fitWaitsToPlan, inSameTarget, planRun, readProject } from "./plan-run.ts";

const MAX_EDITS = 10;

/** The nodes that the latest build since the plan ran from other code. */
function builtOffPlan(run: RunRecord, { plan, ledger }: BuildState): string[] {
  if (buildCount(run) === plan.project?.builds) return [];
  const code = Object.entries(ledger.invocations.at(-1)?.code ?? {});
  return code.filter(([id, built]) => built !== plan.code?.[id]).map(([id]) => id);
}

/** Whether it planned again. The workflow then takes stock before anything is built. */
export async function replanIfEdited(context: StepContext, earlier: BuildState): Promise<boolean> {
  const { run, job, config, services, log } = context;
  const project = await readProject(context);
  const offPlan = builtOffPlan(run, earlier);
  if (earlier.plan.project?.digest === project.digest && offPlan.length === 0) return false;
  const edits = earlier.plan.edits ?? [];
  if (edits.filter(({ attempt }) => attempt === run.attempt).length >= MAX_EDITS) {
    const names = offPlan.map((id) => earlier.plan.graph[id]?.name ?? id);
    throw new PermanentError(
      `The dbt project has changed more than ${MAX_EDITS} times during this run${names.length > 0 ? `, last in ${listSome(names)}` : ""}, ` +
        "so its tables are not of one version. Resume the run when the edits are done.",
    );
  }

  await context.withDbt(async (dbt) => {
    const parsed = await dbt.run({ kind: "parse" });
    if (parsed.fault) {
      const error = faultError(parsed, config.retry);
      error.message = `The dbt project has changed since the run began, and dbt could not read it: ${error.message}`;
      throw error;
    }
    const planner = { dbt, job, retry: config.retry, env: services.env };
    const planned = await planRun(context, planner, parsed, project, earlier);
    const { edited: changed, unknown } = await changedNodes(context, dbt, earlier, planned);
    const unrestored = await checkDates(context, planned.plan, inSameTarget(earlier, planned.plan));
    const graph = new Graph(planned.plan.graph);
    const below = graph.withDescendants([...changed, ...unknown, ...unrestored]);
    const ids = planned.plan.planned.filter((id) => below.has(id));
    const edit = { attempt: run.attempt, builds: buildCount(run), ids };
    const plan = { ...planned.plan, edits: [...edits, edit] };

    await dbt.keep(parsed, "manifest.json");
    await dbt.keep(parsed, "manifest.json", artifactKey(run, "manifest.json"));
    await dbt.saveParseCache(parsed, parseCacheKeys(context).run);
    const sources = sourcesAfterEdit(run, earlier, plan);
    await writeDocument(services.store, sourcesKey(run), sourcesFormat, { sources });
    await context.update((draft, tools) => {
      draft.plan = { attempt: run.attempt, invocation: context.key };
      fitWaitsToPlan(draft, plan, tools);
    });
    // Last, so that after a kill the old plan still shows as outdated.
    await writeDocument(services.store, planKey(run, run.attempt), planFormat, plan);
    const names = changed.map((id) => graph.nameOf(id));
    // Installing packages changes the files too, and is nobody's edit.
    const message =
      names.length > 0
        ? `The dbt project was edited, so the run is planned again. ${count(names.length, "node")} changed: ${listSome(names)}`
        : "The files of the dbt project or its packages have changed, so the run is planned again. No node changed";
    log({ severity: "INFO", message });
  });
  return true;
}

/** A source that is new to the plan, or is now another table, is still to be checked. */
function sourcesAfterEdit(run: RunRecord, earlier: BuildState, plan: Plan): SourceFreshness[] {
  if (isBackfill(run.job)) return earlier.sources;
  const isSameTarget = inSameTarget(earlier, plan) !== undefined;
  const definitionIn = ({ graph }: Plan, id: string): string =>
    JSON.stringify([graph[id]?.relation, graph[id]?.loaded_at, graph[id]?.traits]);
  const standing = earlier.sources.filter(
    ({ unique_id: id }) =>
      isSameTarget && plan.graph[id] && definitionIn(earlier.plan, id) === definitionIn(plan, id),
  );
  const known = new Set(standing.map(({ unique_id }) => unique_id));
  const added = sourcesOf(plan, undefined).filter((id) => !known.has(id));
  return [...standing, ...judgeSources(plan, added, undefined, new Set(added))];
}
