// What became of each dashboard, in words.
import { count, listSome } from "../../lib/text.ts";
import type { CardOutcome, DashboardOutcome } from "./warm.ts";

const MAX_NAMED = 3;

export const CANNOT_INVALIDATE = "This edition of Metabase can't invalidate its cache";

const PHRASES: [CardOutcome["status"], string][] = [
  ["stale", "stale until the cache expires"],
  ["uncacheable", "can't be cached"],
  ["unverified", "run but not verifiable"],
  ["unreadable", "not readable with this key"],
];

export function hasFailure({ error, cards }: DashboardOutcome): boolean {
  return error !== undefined || cards.some(({ status }) => status === "failed");
}

function dashboardLine({ label, error, cards, policy }: DashboardOutcome): string {
  if (error) return `${label}: not warmed. ${error}`;
  const having = (wanted: CardOutcome["status"]): CardOutcome[] =>
    cards.filter(({ status }) => status === wanted);
  const parts = [`${having("warmed").length} of ${count(cards.length, "card")} warmed`];
  const failed = having("failed");
  if (failed.length > 0) {
    const causes = failed.map(({ name, error }) => `${name}: ${error}`);
    parts.push(`${failed.length} failed (${listSome(causes, MAX_NAMED)})`);
  }
  for (const [status, phrase] of PHRASES) {
    const names = having(status).map(({ name }) => name);
    if (names.length > 0) parts.push(`${names.length} ${phrase} (${listSome(names, MAX_NAMED)})`);
  }
  if (policy === "nocache" && having("uncacheable").length > 0) parts.push("no caching policy applies to it");
  if (policy === "ttl") parts.push("its adaptive policy may drop results within minutes");
  return `${label}: ${parts.join("; ")}.`;
}

/** A line of totals, then a line for each dashboard, those with failures first. */
export function warmingReport(outcomes: DashboardOutcome[]): string {
  const cards = outcomes.flatMap((outcome) => outcome.cards);
  const warmed = cards.filter(({ status }) => status === "warmed").length;
  const failed = outcomes.filter(hasFailure);
  const cannotInvalidate = outcomes.some(({ invalidation }) => invalidation === "unsupported");
  return [
    `Warmed ${warmed} of ${count(cards.length, "card")} on ${count(outcomes.length, "dashboard")}.` +
      (cannotInvalidate
        ? ` ${CANNOT_INVALIDATE}, so a filtered card keeps an old result until it expires.`
        : ""),
    ...[...failed, ...outcomes.filter((outcome) => !hasFailure(outcome))].map(dashboardLine),
  ].join("\n");
}
