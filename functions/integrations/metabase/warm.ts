// Invalidates every dashboard, then fills each cache entry and proves that it was filled.
import pLimit from "p-limit";
import type { WarmConfig } from "../../config/integrations/metabase.ts";
import { ServiceError } from "../service-error.ts";
import {
  type CacheAnswer,
  type Invalidation,
  inheritedPolicy,
  invalidate,
  rerunCard,
  runQuery,
} from "./cache.ts";
import type { Metabase } from "./client.ts";
import {
  type CardQuery,
  cardQueries,
  type Dashboard,
  dashboardLabel,
  mostViewed,
  readDashboard,
} from "./dashboard.ts";

/** While another caller refreshes an entry, Metabase serves the expired one. */
const STALE_PAUSES_MS = [2000, 10_000, 30_000];
const MAX_UNANSWERED_IN_A_ROW = 8;

export interface CardOutcome {
  name: string;
  /** `stale`: an entry from before the build, which this edition can't replace. */
  status: "warmed" | "failed" | "uncacheable" | "unverified" | "stale" | "unreadable";
  error?: string;
}

export interface DashboardOutcome {
  id: number;
  label: string;
  /** Absent where it could not be read. */
  dashboard?: Dashboard;
  /** Why none of it was warmed. */
  error?: string;
  invalidation?: Invalidation;
  policy?: string;
  cards: CardOutcome[];
}

export interface Warming {
  metabase: Metabase;
  config: WarmConfig;
  /** When the build ended. An entry from before then is stale. */
  builtAtMs: number;
  pause(ms: number): Promise<void>;
}

async function orError(outcome: { error?: string }, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof ServiceError)) throw error;
    outcome.error = error.message;
  }
}

export async function chooseDashboards(metabase: Metabase, config: WarmConfig): Promise<number[]> {
  const popular = config.top ? await mostViewed(metabase, config.top) : [];
  return [...new Set([...(config.dashboards ?? []), ...popular])];
}

/** One that can't be read doesn't lose the rest. */
export async function readDashboards(
  metabase: Metabase,
  ids: number[],
  concurrency: number,
): Promise<DashboardOutcome[]> {
  return pLimit(concurrency).map(ids, async (id) => {
    const outcome: DashboardOutcome = { id, label: `Dashboard ${id}`, cards: [] };
    await orError(outcome, async () => {
      outcome.dashboard = await readDashboard(metabase, id);
      outcome.label = dashboardLabel(outcome.dashboard);
    });
    return outcome;
  });
}

/** Dashboards share cards, so all of this must be over before any of them is warmed. */
export async function invalidateAll(
  metabase: Metabase,
  outcomes: DashboardOutcome[],
  concurrency: number,
): Promise<void> {
  await pLimit(concurrency).map(outcomes, (outcome) =>
    orError(outcome, async () => {
      if (outcome.dashboard) outcome.invalidation = await invalidate(metabase, outcome.dashboard);
    }),
  );
}

async function warmCard(
  warming: Warming,
  query: CardQuery,
  invalidation?: Invalidation,
): Promise<CardOutcome["status"]> {
  const { metabase, builtAtMs } = warming;
  const timeoutMs = warming.config.query_timeout.ms;
  const ask = (): Promise<CacheAnswer> => runQuery(metabase, query, timeoutMs);
  const isStale = (answer: CacheAnswer): boolean => answer.isHit && answer.filledAtMs < builtAtMs;

  let answer = await ask();
  if (isStale(answer) && invalidation === "unsupported") {
    if (query.isPivot || query.parameters.some(({ value }) => value !== null)) return "stale";
    await rerunCard(metabase, query, timeoutMs);
    answer = await ask();
  }
  if (!answer.isHit) {
    // Many releases never mark a pivot as cached, so asking again would only cost another query.
    if (query.isPivot) return "unverified";
    // Nothing in a miss says whether it was stored.
    answer = await ask();
  }
  if (isStale(answer) && invalidation === "unsupported") return "stale";
  for (const pauseMs of STALE_PAUSES_MS) {
    if (!isStale(answer)) break;
    await warming.pause(pauseMs);
    answer = await ask();
    if (!answer.isHit) answer = await ask();
  }
  if (isStale(answer)) throw new ServiceError("Metabase still serves a result from before the build.");
  if (!answer.isHit) return "uncacheable";
  return Number.isNaN(answer.filledAtMs) ? "unverified" : "warmed";
}

/** Stops asking a server that is down, since every card's timeout would also hold up the mail. */
function outageGuard(): <T>(work: () => Promise<T>) => Promise<T> {
  let unanswered = 0;
  return async (work) => {
    if (unanswered >= MAX_UNANSWERED_IN_A_ROW) {
      throw new ServiceError(
        `Not tried, as Metabase had failed to answer ${MAX_UNANSWERED_IN_A_ROW} cards in a row.`,
      );
    }
    try {
      const result = await work();
      unanswered = 0;
      return result;
    } catch (error) {
      unanswered = error instanceof ServiceError && error.isTransient ? unanswered + 1 : 0;
      throw error;
    }
  };
}

/** Fills in each outcome's cards. Every dashboard's opening tab comes before any other tab. */
export async function warmAll(warming: Warming, outcomes: DashboardOutcome[]): Promise<void> {
  const limit = pLimit(warming.config.concurrency);
  const work = outcomes.flatMap((outcome) => {
    if (!outcome.dashboard || outcome.error) return [];
    const { queries, unreadableIds } = cardQueries(outcome.dashboard);
    for (const id of unreadableIds) outcome.cards.push({ name: `card ${id}`, status: "unreadable" });
    return queries.map((query) => {
      const card: CardOutcome = { name: query.cardName, status: "failed" };
      outcome.cards.push(card);
      return { query, card, invalidation: outcome.invalidation };
    });
  });

  // Placements that share a cache entry run one after another, so that only the first reaches the warehouse.
  const byCacheEntry = new Map<string, typeof work>();
  for (const item of work.sort((a, b) => a.query.tabRank - b.query.tabRank)) {
    const filters = item.query.parameters
      .filter(({ value }) => value !== null)
      .map(({ id: _id, ...filter }) => filter);
    const key = JSON.stringify([item.query.cardId, filters]);
    byCacheEntry.set(key, [...(byCacheEntry.get(key) ?? []), item]);
  }
  const whileAnswering = outageGuard();
  await limit.map(byCacheEntry.values(), async (items) => {
    for (const { query, card, invalidation } of items) {
      await orError(card, async () => {
        card.status = await whileAnswering(() => warmCard(warming, query, invalidation));
      });
    }
  });

  await limit.map(outcomes, async (outcome) => {
    if (outcome.dashboard && !outcome.error)
      outcome.policy = await inheritedPolicy(warming.metabase, outcome.dashboard);
  });
}
