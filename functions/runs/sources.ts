// The freshness of the sources that a run reads.
import * as z from "zod";
import { Graph } from "../dbt/graph.ts";
import type { Plan } from "../dbt/plan.ts";
import { count, formatDuration, listSome } from "../lib/text.ts";
import { type DocumentOf, defineFormat } from "../store/documents.ts";
import { type RunName, stateKey } from "./keys.ts";
import type { RunRecord } from "./record.ts";
import { isAbsent } from "./waits.ts";

export const sourcesFormat = defineFormat(1, {
  sources: z.array(
    z.object({
      unique_id: z.string(),
      name: z.string(),
      /** `no-rule` has no freshness config, and `pending` is a late source that is checked once it has arrived. */
      status: z.enum(["fresh", "warn", "stale", "unchecked", "no-rule", "pending"]),
      detail: z.string(),
    }),
  ),
});

export type SourceFreshness = DocumentOf<typeof sourcesFormat>["sources"][number];

export const sourcesKey = (run: RunName): string => stateKey(run, "freshness.json");

/** dbt's sources.json. A source whose check failed is simply absent. */
export interface SourcesArtifact {
  results: { unique_id: string; status: string; max_loaded_at_time_ago_in_s?: number }[];
}

const STATUSES: Record<string, SourceFreshness["status"]> = { pass: "fresh", warn: "warn", error: "stale" };
const CENTURY_SECONDS = 100 * 365 * 86_400;

/** The sources that feed the plan, and any other that dbt has checked. */
export function sourcesOf(plan: Plan, artifact: SourcesArtifact | undefined): string[] {
  const graph = new Graph(plan.graph);
  const checked = artifact?.results.map(({ unique_id }) => unique_id) ?? [];
  return [...graph.withAncestors([...plan.planned, ...checked])]
    .filter((id) => graph.typeOf(id) === "source")
    .sort();
}

/** The sources that belong to a late source whose data is still missing. */
export function pendingSources(run: RunRecord, plan: Plan): Set<string> {
  return new Set(run.waits.filter(isAbsent).flatMap(({ name }) => plan.holds[name]?.named ?? []));
}

export function judgeSources(
  plan: Plan,
  ids: string[],
  artifact: SourcesArtifact | undefined,
  pending: ReadonlySet<string>,
): SourceFreshness[] {
  const results = new Map(artifact?.results.map((row) => [row.unique_id, row]));
  return ids.map((id) => {
    const source = { unique_id: id, name: plan.graph[id]?.name ?? id };
    const { status = "", max_loaded_at_time_ago_in_s: ageSeconds = 0 } = results.get(id) ?? {};
    const judged = STATUSES[status];
    // dbt dates an empty table to the year 1.
    const age =
      ageSeconds > CENTURY_SECONDS
        ? "it is empty"
        : `loaded ${formatDuration(Math.max(0, ageSeconds) * 1000)} ago`;
    if (judged) return { ...source, status: judged, detail: age };
    if (!plan.graph[id]?.traits.includes("has-freshness"))
      return { ...source, status: "no-rule", detail: "no freshness rule" };
    if (pending.has(id)) return { ...source, status: "pending", detail: "it has not arrived" };
    return { ...source, status: "unchecked", detail: "dbt could not check it" };
  });
}

export function needsAttention({ status }: SourceFreshness): boolean {
  return status === "warn" || status === "stale" || status === "unchecked";
}

/** Counts the fresh sources, and names all others. */
export function describeSources(sources: SourceFreshness[]): string {
  const groups: [string, SourceFreshness["status"][]][] = [
    ["stale", ["stale"]],
    ["getting stale", ["warn"]],
    ["unchecked", ["unchecked", "pending", "no-rule"]],
  ];
  const named = groups.flatMap(([label, statuses]) => {
    const members = statuses.flatMap((status) => sources.filter((source) => source.status === status));
    return members.length > 0
      ? [`${label}: ${listSome(members.map(({ name, detail }) => `${name} (${detail})`))}`]
      : [];
  });
  return [count(sources.filter(({ status }) => status === "fresh").length, "fresh source"), ...named].join(
    "; ",
  );
}
