// Rows are added once: what becomes of an appending model that is due to be built.
import type { Caveat } from "../caveat.ts";
import type { GraphNode } from "../graph.ts";
import type { NodeReport } from "../ledger.ts";

export type GuardReason = NonNullable<NodeReport["guard"]>;

export const STOP_REASONS: Record<Exclude<GuardReason, "kept">, string> = {
  "hook-due": "its rows went in, but its post-hook did not finish",
  "code-changed": "its code changed after it added its rows",
  "outcome-unknown": "it may already have added its rows",
};

export interface AppendFacts {
  /** What this run has done to its table so far. */
  earlier: "nothing" | "added" | "unknown";
  /** The next build replaces the table, or creates it. */
  startsAfresh: boolean;
  /** This run created the table, and it still holds just what that left. */
  isOwnTable: boolean;
  isForced: boolean;
  wasForced: boolean;
  codeChanged: boolean;
  inputsChanged: boolean;
  /** A post-hook is due, and nobody has been told. */
  owesHook: boolean;
}

export interface AppendDecision {
  /** `recreate` drops the table first. */
  action: "run" | "recreate" | GuardReason;
  caveat?: "possible-duplicates" | "outdated-rows";
}

export function decideAppend(facts: AppendFacts): AppendDecision {
  if (facts.earlier === "nothing" || facts.startsAfresh) return { action: "run" };
  const needsAnotherBuild = facts.isForced || facts.codeChanged || facts.inputsChanged || facts.owesHook;
  if (facts.isOwnTable && needsAnotherBuild) return { action: "recreate" };
  if (facts.isForced) return { action: "run", caveat: "possible-duplicates" };
  const outdated = facts.inputsChanged ? "outdated-rows" : undefined;
  const caveat = facts.wasForced ? "possible-duplicates" : outdated;
  if (facts.earlier === "unknown") return { action: "outcome-unknown", caveat };
  if (facts.codeChanged) return { action: "code-changed", caveat };
  return { action: facts.owesHook ? "hook-due" : "kept", caveat };
}

const fullRefresh = ({ name, traits }: GraphNode): string =>
  traits.includes("never-full-refresh")
    ? "drop its table (its config rules out a full refresh), and then resume"
    : `run \`sunup dbt -- build --full-refresh --select ${name}\`, and then resume`;

/** A full refresh of a model that only ever selects one date would leave just that date. */
const selectsOneDate = ({ dates }: GraphNode): boolean => dates?.kind === "by-date" && !dates.branches;

const remedy = (node: GraphNode): string => {
  const { follows_time, columns = [] } = node.dates ?? {};
  if (!selectsOneDate(node)) return fullRefresh(node);
  return columns.length > 0 && !follows_time
    ? "delete the rows of this run's date from its table, and then resume"
    : `delete this run's rows from its table, resume with \`--rebuild ${node.name}\`, and acknowledge the caveat that this gives`;
};

export function stopMessage(node: GraphNode, reason: keyof typeof STOP_REASONS, detail = ""): string {
  const { name } = node;
  switch (reason) {
    case "hook-due":
      return `${name} added its rows, but its post-hook did not finish. Running it again would add them twice. Run the hook's SQL yourself, and then resume, which goes on from there.${detail && `\n${detail}`}`;
    case "code-changed":
      return `${name} added its rows in this run, and its code or a unit test has changed since. To have one version, ${remedy(node)}.`;
    case "outcome-unknown":
      return `${name} may already have added its rows, and its table can't show whether it did: ${detail}. Check the table for this run's rows. If they are missing, resume with \`--rebuild ${name}\`. Otherwise delete them first${selectsOneDate(node) ? "" : `, or ${fullRefresh(node)}`}.`;
  }
}

export function appendCaveat(
  id: string,
  node: GraphNode,
  kind: NonNullable<AppendDecision["caveat"]>,
): Caveat {
  const problem =
    kind === "possible-duplicates"
      ? "was made to run again, so it may hold this run's rows twice"
      : "added its rows from inputs that have changed since, and was not run again, which would add rows twice";
  return { kind, unique_id: id, message: `${node.name} ${problem}. To put it right, ${remedy(node)}.` };
}
