// A run's caveats as people and programs see them.
import { exposureFinder } from "../dbt/caveat.ts";
import { Graph } from "../dbt/graph.ts";
import type { Plan } from "../dbt/plan.ts";
import type { RunCaveat } from "../runs/caveats/list.ts";

export interface CaveatView extends RunCaveat {
  name: string;
  /** The unique ids of the dashboards that it reaches. */
  exposures: string[];
}

export function viewCaveats(plan: Plan, caveats: RunCaveat[]): CaveatView[] {
  if (caveats.length === 0) return [];
  const graph = new Graph(plan.graph);
  const exposuresOf = exposureFinder(graph);
  return caveats.map((caveat) => ({
    ...caveat,
    name: graph.nameOf(caveat.unique_id),
    exposures: exposuresOf(caveat.unique_id),
  }));
}
