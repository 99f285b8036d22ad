import { errorDetail, withoutQuotedValues } from "./error-detail.ts";
import { FAILURE_PATTERNS, type FailurePattern } from "./failure-patterns.ts";

export interface FailureClass {
  class: "transient" | "permanent";
  reason: string;
  /** For faults whose job may have run: at most this many tries in all. */
  maxAttempts?: number;
}

/** A user's pattern may backtrack, so of a longer detail it sees this much of each end. */
const USER_PATTERN_END_LENGTH = 4000;

/** Says whether a retry may fix the error in a node's message, a hook's, or the one that stopped dbt. */
export function classifyFailure(
  message: string,
  userPatterns?: { transient: RegExp[]; permanent: RegExp[] },
): FailureClass {
  const detail = errorDetail(message);
  const ends = bothEnds(detail);
  for (const kind of ["permanent", "transient"] as const) {
    // Unlike test(), search() keeps no state in a pattern with the g flag.
    const pattern = userPatterns?.[kind].find((candidate) => ends.search(candidate) >= 0);
    if (pattern) return { class: kind, reason: `it matches your ${kind} pattern /${pattern.source}/` };
  }
  const known = earliestPattern(detail);
  if (!known) return { class: "permanent", reason: "it is not an error that a retry is known to fix" };
  const { reason, maxAttempts } = known;
  return { class: known.class, reason, ...(maxAttempts !== undefined && { maxAttempts }) };
}

/** An error says what went wrong before it repeats names and values, so the earliest match decides. */
function earliestPattern(detail: string): FailurePattern | undefined {
  const unquoted = withoutQuotedValues(detail);
  let earliest: { pattern: FailurePattern; at: number } | undefined;
  for (const pattern of FAILURE_PATTERNS) {
    const at = unquoted.search(pattern.says);
    if (at < 0 || (earliest && earliest.at <= at)) continue;
    if (pattern.followedBy?.test(detail.slice(at)) ?? true) earliest = { pattern, at };
  }
  return earliest?.pattern;
}

function bothEnds(detail: string): string {
  if (detail.length <= 2 * USER_PATTERN_END_LENGTH) return detail;
  return `${detail.slice(0, USER_PATTERN_END_LENGTH)}\n${detail.slice(-USER_PATTERN_END_LENGTH)}`;
}
