// What reuse saved in a run, or in an audit would have, and what keeps it from saving more.
import * as z from "zod";
import type { CostsConfig } from "../../config/steps/costs.ts";
import type { ProjectGraph } from "../../dbt/graph.ts";
import { type ReuseAudit, type ReuseDecision, RULES_FOR_ALL_NODES } from "../../dbt/reuse/decision.ts";
import { sum } from "../../estimate/samples.ts";
import { count, formatNumber } from "../../lib/text.ts";
import { formatAmount, priceOf } from "../../warehouse/costs.ts";
import { alwaysText, causeText } from "./reason-text.ts";

const MAX_ALWAYS_BUILT = 3;
const MAX_UNCHECKED_NAMED = 3;
const MAX_DIFFERENT = 100;
const MAX_DIFFERENT_SHOWN = 10;

export const savingsSchema = z.object({
  /** Those reused, or in an audit those that would have been. */
  nodes: z.number(),
  /** What they cost when last built. Dollars are null where the warehouse bills nothing. */
  seconds: z.number(),
  dollars: z.number().nullable(),
  /** Set when the project's hooks keep every node from being reused. */
  prevented_by: z.string().optional(),
  /** Those that cause the most rebuilding below them. */
  always_built: z.array(
    z.object({ unique_id: z.string(), name: z.string(), reason: z.string(), nodes_below: z.number() }),
  ),
  audit: z
    .object({
      same: z.number(),
      unchecked: z.number(),
      /** The first few. */
      unchecked_names: z.array(z.string()).optional(),
      different: z.array(z.object({ unique_id: z.string(), name: z.string(), detail: z.string() })),
      different_count: z.number(),
      clean_in_a_row: z.number(),
    })
    .nullable(),
});

export type Savings = z.output<typeof savingsSchema>;

function costliestAlwaysBuilt(
  graph: ProjectGraph,
  decisions: Record<string, ReuseDecision>,
): Savings["always_built"] {
  const below = new Map<string, ReuseDecision[]>();
  for (const decision of Object.values(decisions)) {
    if (decision.reason.kind !== "upstream") continue;
    const { origin } = decision.reason;
    (below.get(origin) ?? below.set(origin, []).get(origin))?.push(decision);
  }
  return [...below]
    .flatMap(([unique_id, { length }]) => {
      const reason = decisions[unique_id]?.reason;
      if (reason?.kind !== "always") return [];
      return {
        unique_id,
        name: graph[unique_id]?.name ?? unique_id,
        reason: alwaysText(reason),
        nodes_below: length,
      };
    })
    .sort((a, b) => b.nodes_below - a.nodes_below || a.name.localeCompare(b.name))
    .slice(0, MAX_ALWAYS_BUILT);
}

function hookThatPrevents(graph: ProjectGraph, decisions: Record<string, ReuseDecision>): string | undefined {
  const decision = Object.values(decisions).find(({ reason }) =>
    reason.kind === "always"
      ? RULES_FOR_ALL_NODES.some((rule) => rule === reason.rule)
      : reason.kind === "whole-run" && reason.cause === "unrepeatable-hooks",
  );
  return decision && causeText(decision, { graph, decisions, zone: "UTC" });
}

/** `spared` are the nodes that count as saved. */
export function savingsOf(
  graph: ProjectGraph,
  { nodes: decisions, audit }: { nodes: Record<string, ReuseDecision>; audit?: ReuseAudit },
  spared: string[],
  prices: CostsConfig,
): Savings {
  const builds = spared.flatMap((id) => {
    const { reason, last } = decisions[id] ?? {};
    return reason?.kind === "unchanged" && reason.ran_hooks ? [] : (last ?? []);
  });
  const billed = builds.filter(({ bytes_billed, slot_ms }) => (bytes_billed ?? slot_ms) !== undefined);
  const dollars = billed.map(({ bytes_billed, slot_ms }) =>
    priceOf({ bytesBilled: bytes_billed, slotMs: slot_ms }, prices),
  );
  return {
    nodes: spared.length,
    seconds: Math.round(1000 * sum(builds.map(({ seconds = 0 }) => seconds))) / 1000,
    dollars: billed.length > 0 ? sum(dollars) : null,
    prevented_by: hookThatPrevents(graph, decisions),
    always_built: costliestAlwaysBuilt(graph, decisions),
    audit: audit
      ? {
          same: audit.same.length,
          unchecked: audit.unchecked.length,
          unchecked_names: audit.unchecked
            .slice(0, MAX_UNCHECKED_NAMED)
            .map(({ unique_id }) => graph[unique_id]?.name ?? unique_id),
          different: audit.different
            .slice(0, MAX_DIFFERENT)
            .map((node) => ({ ...node, name: graph[node.unique_id]?.name ?? node.unique_id })),
          different_count: audit.different.length,
          clean_in_a_row: audit.clean_in_a_row,
        }
      : null,
  };
}

/** "3m 20s of query time and $1.20". */
export function savedText({ seconds, dollars }: Pick<Savings, "seconds" | "dollars">): string {
  const time = `${formatAmount(seconds, "seconds")} of query time`;
  return dollars === null ? time : `${time} and ${formatAmount(dollars, "usd")}`;
}

function auditLines(savings: Savings, audit: NonNullable<Savings["audit"]>): string[] {
  if (savings.nodes === 0)
    return ["Reuse audit: nothing would have been reused, so there was nothing to compare."];
  const { same, unchecked, different, different_count: differing, clean_in_a_row: clean } = audit;
  const results = [
    differing > 0 && `${formatNumber(differing)} came out different`,
    same > 0 && `${formatNumber(same)} came out the same`,
    unchecked > 0 && `${formatNumber(unchecked)} could not be compared`,
  ].filter(Boolean);
  const streak = differing > 0 ? "" : ` ${count(clean, "clean audit")} in a row.`;
  const unshown = differing - Math.min(different.length, MAX_DIFFERENT_SHOWN);
  return [
    `Reuse audit: ${count(savings.nodes, "node")} would have been reused, which would have saved ${savedText(savings)}. ${results.join(", ")}.${streak}`,
    ...different
      .slice(0, MAX_DIFFERENT_SHOWN)
      .map(({ name, detail }) => `  ${name} came out different: ${detail}`),
    ...(unshown > 0 ? [`  And ${formatNumber(unshown)} more.`] : []),
    ...(audit.unchecked_names?.length
      ? [
          `  Not compared: ${audit.unchecked_names.join(", ")}${unchecked > audit.unchecked_names.length ? " and others" : ""}. sunup why gives the cause.`,
        ]
      : []),
    ...(differing > 0 ? ["  Before you rely on reuse, fix those or add them to reuse.always_build."] : []),
  ];
}

export function savingsLines(savings: Savings | undefined): string[] {
  if (!savings) return [];
  if (savings.prevented_by) return [`Nothing can be reused: ${savings.prevented_by}.`];
  const reused =
    savings.nodes > 0 ? [`Reused ${count(savings.nodes, "node")}, which saved ${savedText(savings)}.`] : [];
  return [...(savings.audit ? auditLines(savings, savings.audit) : reused), ...alwaysBuiltLines(savings)];
}

export function alwaysBuiltLines({ always_built }: Savings): string[] {
  return always_built.map(
    ({ name, reason, nodes_below }) =>
      `${name} is always built, and with it ${count(nodes_below, "node")} below: ${reason}.`,
  );
}
