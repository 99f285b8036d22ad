// A run's caveats as people and programs see them.
import { subjectsOf } from "../dbt/caveat.ts";
import { Graph } from "../dbt/graph.ts";
import type { Plan } from "../dbt/plan.ts";
import { listBelowEach } from "../lib/nodes-below.ts";
import { shorten } from "../lib/text.ts";
import type { RunCaveat } from "../runs/caveats/list.ts";
import type { RunStatus } from "../runs/record.ts";

export interface CaveatView extends RunCaveat {
  name: string;
  /** The unique ids of the dashboards that it reaches. Among very many caveats, only the nearest. */
  exposures: string[];
  exposure_count: number;
}

const NAMES_IN_ALL_LISTS = 20_000;
const MIN_NAMES_PER_LIST = 10;

/** How long each of so many lists of nodes may be, so that a view doesn't grow with the square of the project. */
export function listLimit(lists: number): number {
  return Math.max(MIN_NAMES_PER_LIST, Math.floor(NAMES_IN_ALL_LISTS / lists));
}

export function viewCaveats(plan: Plan, caveats: RunCaveat[]): CaveatView[] {
  if (caveats.length === 0) return [];
  const graph = new Graph(plan.graph);
  const reached = listBelowEach(
    graph,
    caveats.map(({ unique_id }) => subjectsOf(graph, unique_id)),
    { match: "any", isWanted: (id) => graph.typeOf(id) === "exposure", limit: listLimit(caveats.length) },
  );
  return caveats.map((caveat, index) => ({
    ...caveat,
    name: graph.nameOf(caveat.unique_id),
    exposures: reached[index]?.ids.sort() ?? [],
    exposure_count: reached[index]?.count ?? 0,
  }));
}

/** The caveats that keep the data from being ready. */
export function degrading<Entry extends RunCaveat>({ caveats }: { caveats: Entry[] }): Entry[] {
  return caveats.filter(({ degrades }) => degrades);
}

/** The status to colour a run by. Release 0.1.0 stored `succeeded` for runs that have a caveat. */
export function shownStatus(view: { status: RunStatus; caveats: RunCaveat[] }): RunStatus {
  return view.status === "succeeded" && degrading(view).length > 0 ? "degraded" : view.status;
}

export interface CaveatDigest {
  caveats: (Pick<CaveatView, "kind" | "unique_id" | "name" | "message" | "degrades" | "exposures"> & {
    exposure_count: number;
    age_seconds?: number;
    acknowledged: boolean;
  })[];
  caveat_count: number;
}

const MAX_IN_DIGEST = 20;

/** The start of the list, small enough for an event, an environment variable or a run's history. */
export function caveatDigest({ caveats }: { caveats: CaveatView[] }): CaveatDigest {
  return {
    caveats: caveats.slice(0, MAX_IN_DIGEST).map((caveat) => {
      const { kind, unique_id, name, degrades, exposure_count, age_seconds } = caveat;
      return {
        ...{ kind, unique_id, name, degrades, exposure_count, age_seconds },
        message: shorten(caveat.message, 500),
        exposures: caveat.exposures.slice(0, MAX_IN_DIGEST),
        acknowledged: caveat.acknowledged !== null,
      };
    }),
    caveat_count: caveats.length,
  };
}
