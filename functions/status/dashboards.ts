// The forecast knows which nodes are built. A dashboard is ready only if this run also vouches for them.
import { runsStep } from "../config/job-settings.ts";
import { subjectsOf } from "../dbt/caveat.ts";
import { Graph, isBuildable } from "../dbt/graph.ts";
import type { ExposureForecast, Forecast } from "../estimate/forecast.ts";
import { hasData } from "../runs/record.ts";
import { degrading } from "./caveats.ts";
import type { RunSnapshot, RunView } from "./view.ts";

export interface DashboardView extends Omit<ExposureForecast, "state"> {
  /** `not-ready`: built, but under a caveat or a failed check. `not-in-run`: the job doesn't select all its models. */
  state: ExposureForecast["state"] | "not-ready" | "not-in-run";
  /** For people: why it is neither ready nor pending. */
  reason: string | null;
}

const CAVEAT_REACHES = "Not ready: a caveat reaches its data";

/** The nodes that an exposure queries. Ephemeral models and metrics have no table, so those above them count. */
function tablesReadBy(graph: Graph, exposure: string): string[] {
  const isTable = (id: string): boolean => {
    const node = graph.nodes[id];
    return node !== undefined && isBuildable(node) && !graph.isEphemeral(id);
  };
  const read = new Set(graph.parentsOf(exposure));
  for (const id of read) if (!isTable(id)) for (const parent of graph.parentsOf(id)) read.add(parent);
  return [...read].filter(isTable);
}

/** The user's blocking steps that have failed, or that have yet to check the build. */
function unpassedSteps({ context: { run, config, job } }: RunSnapshot, view: RunView): string[] {
  return config.steps
    .filter(({ name, when, blocking }) => when === "after-build" && blocking && runsStep(job, name))
    .map(({ name }) => name)
    .filter((name) => {
      const status = run.steps[name]?.status;
      return status === "failed" || (!hasData(view.status) && status !== "succeeded");
    });
}

export function viewDashboards(snapshot: RunSnapshot, view: RunView, forecast: Forecast): DashboardView[] {
  const plan = snapshot.buildState?.plan;
  // Until the run has a plan, the forecast goes by an earlier run's, and nothing of this one is built.
  if (!plan)
    return forecast.exposures.map((exposure) => ({
      ...exposure,
      state: exposure.state === "ready" ? "pending" : exposure.state,
      reason: null,
    }));
  const graph = new Graph(plan.graph);
  const planned = new Set(plan.planned);
  const underCaveat = graph.withDescendants(
    degrading(view).flatMap(({ unique_id }) => subjectsOf(graph, unique_id)),
  );
  const unpassed = unpassedSteps(snapshot, view);
  const failed = view.steps.find(({ name, status }) => status === "failed" && unpassed.includes(name));
  const isOpen = view.path === null && view.reason === null;

  return forecast.exposures.map((exposure): DashboardView => {
    const settled = (state: DashboardView["state"], reason: string): DashboardView => ({
      ...exposure,
      ...{ state, reason, waits_for: [], estimate: null },
    });
    const tables = tablesReadBy(graph, exposure.unique_id);
    const unselected = tables.filter((id) => !planned.has(id));
    const readsBadSource = tables.length === 0 && underCaveat.has(exposure.unique_id);
    if (readsBadSource) return settled("not-ready", CAVEAT_REACHES);
    if (unselected.length === tables.length) return settled("not-in-run", "Not part of this run");
    if (exposure.state === "blocked")
      return settled("blocked", "Not ready: this run has not built all its data");
    if (exposure.state === "pending") return { ...exposure, reason: null };
    if (underCaveat.has(exposure.unique_id)) return settled("not-ready", CAVEAT_REACHES);
    if (failed) return settled("not-ready", `Not ready: the step ${failed.name} failed`);
    if (unselected[0])
      return settled(
        "not-in-run",
        `It also reads ${graph.nameOf(unselected[0])}, which is not part of this run`,
      );
    if (unpassed.length === 0) return { ...exposure, reason: null };
    return isOpen
      ? { ...exposure, state: "pending", estimate: forecast.estimate, reason: null }
      : settled("not-ready", `Not ready: the step ${unpassed[0]} has not run`);
  });
}
