// The one list of a run's caveats. Its status, what it holds back and all that it says to people derive from it.
import type { Config } from "../../config/schema.ts";
import { type Caveat, gateId } from "../../dbt/caveat.ts";
import { Graph } from "../../dbt/graph.ts";
import type { Ledger } from "../../dbt/ledger.ts";
import type { Plan } from "../../dbt/plan.ts";
import { count } from "../../lib/text.ts";
import type { RunRecord, Wait } from "../record.ts";
import { absentSources, type SourceFreshness } from "../sources.ts";
import { isAbsent } from "../waits.ts";
import type { Ack } from "./acks.ts";
import type { RecordedCaveats } from "./stored.ts";

export interface RunCaveat extends Caveat {
  holds: boolean;
  /** It keeps the run from being ready. */
  degrades: boolean;
  /** It fails the run before anything more is built. */
  fails: boolean;
  acknowledged: Omit<Ack, "unique_id"> | null;
  /** For a warning: the node did not warn in the run before. */
  is_new: boolean;
}

export interface CaveatFacts {
  plan: Plan;
  ledger: Ledger;
  sources: SourceFreshness[];
  recorded: RecordedCaveats;
}

/** Those that degrade come first, then new warnings, other warnings, and what is acknowledged. */
export function listCaveats(
  run: RunRecord,
  facts: CaveatFacts,
  { on_stale_source }: Pick<Config, "on_stale_source">,
): RunCaveat[] {
  const { plan, recorded } = facts;
  const graph = new Graph(plan.graph);
  const acks = new Map(recorded.acks.map(({ unique_id, ...ack }) => [unique_id, ack]));
  const earlierWarnings = new Set(recorded.earlier_warnings);
  const all = [
    ...run.waits
      .filter((wait) => isAbsent(wait) && wait.state !== "waiting")
      .flatMap((wait) => missingCaveats(plan, wait)),
    ...freshnessCaveats(run, facts, graph, on_stale_source !== "degrade"),
    ...Object.values(recorded.found).flat(),
    ...warningCaveats(facts, graph),
  ];
  const seen = new Set<string>();
  const isFirst = ({ kind, unique_id }: Caveat): boolean => seen.size < seen.add(`${kind} ${unique_id}`).size;
  const rank = ({ degrades, acknowledged, is_new }: RunCaveat): number =>
    [degrades, is_new && !acknowledged, !acknowledged, true].indexOf(true);
  return all
    .filter(isFirst)
    .map((caveat): RunCaveat => {
      const acknowledged = acks.get(caveat.unique_id) ?? null;
      const isWarning = caveat.kind === "test-warning";
      const degrades = !isWarning && !acknowledged;
      const holds = degrades && caveat.holds === true;
      const fails = holds && caveat.kind === "stale-source" && on_stale_source === "fail";
      const is_new = isWarning && !earlierWarnings.has(caveat.unique_id);
      return { ...caveat, holds, degrades, fails, acknowledged, is_new };
    })
    .sort((a, b) => rank(a) - rank(b));
}

/** One caveat for each node at which an absent late source enters the plan, or one for a gate. */
export function missingCaveats(plan: Plan, { kind, name, state, detail }: Wait): Caveat[] {
  const why = state === "released" ? `had not arrived when it was ${detail}` : `has not arrived (${detail})`;
  if (kind === "gate")
    return [{ kind: "missing-source", unique_id: gateId(name), message: `The gate ${name} ${why}.` }];
  const graph = new Graph(plan.graph);
  const named = new Set(plan.holds[name]?.named);
  const read = graph.withAncestors(plan.holds[name]?.held ?? []);
  return [...named]
    .filter((id) => read.has(id) && !graph.parentsOf(id).some((parent) => named.has(parent)))
    .map((id) => ({
      kind: "missing-source",
      unique_id: id,
      message: `${graph.nameOf(id)}, of the late source ${name}, ${why}.`,
    }));
}

function freshnessCaveats(
  run: RunRecord,
  { plan, sources }: CaveatFacts,
  graph: Graph,
  holds: boolean,
): Caveat[] {
  const doubtful = sources.filter(({ status }) => status !== "fresh" && status !== "no-rule");
  if (doubtful.length === 0) return [];
  const read = graph.withAncestors(plan.planned);
  const absent = absentSources(run, plan);
  // A dry run leaves freshness out where the check would run the project's hooks.
  const wasLeftOut =
    run.mode === "dry-run" && Object.values(plan.graph).some(({ type }) => type === "operation");
  return doubtful
    .filter(({ unique_id }) => read.has(unique_id) && !absent.has(unique_id))
    .flatMap(({ unique_id, name, status, detail, age_seconds }): Caveat[] => {
      if (status === "warn")
        return [
          { kind: "test-warning", unique_id, age_seconds, message: `${name} is getting stale: ${detail}.` },
        ];
      if (status !== "stale" && wasLeftOut) return [];
      const message =
        status === "stale"
          ? `${name} is stale: ${detail}.`
          : `${name} may be stale: ${status === "pending" ? "it has not been checked since it arrived" : detail}.`;
      return [{ kind: "stale-source", unique_id, age_seconds, message, holds }];
    });
}

function warningCaveats({ plan, ledger }: CaveatFacts, graph: Graph): Caveat[] {
  return plan.planned.flatMap((id): Caveat[] => {
    const { outcome, report } = ledger.nodes.get(id) ?? {};
    if (outcome !== "succeeded" || report?.status !== "warn") return [];
    const rows = report.failures ? ` on ${count(report.failures, "row")}` : "";
    return [{ kind: "test-warning", unique_id: id, message: `${graph.nameOf(id)} warned${rows}.` }];
  });
}
