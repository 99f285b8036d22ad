// Metabase's result cache: emptying it, asking it, and its policy.
import * as z from "zod";
import { type HttpResponse, readJson } from "../http.ts";
import { BadResponseError, ServiceError, statusFailure } from "../service-error.ts";
import type { Metabase } from "./client.ts";
import { type CardQuery, cardQueries, type Dashboard } from "./dashboard.ts";

export type Invalidation = "invalidated" | "unsupported";

/** `unsupported` is the open-source edition, or a release from before this call. */
export async function invalidate(metabase: Metabase, dashboard: Dashboard): Promise<Invalidation> {
  const { queries } = cardQueries(dashboard);
  if (queries.length === 0) return "invalidated";
  // `dashboard=` leaves out series, and without `include=overrides` an inherited policy invalidates nothing.
  const seriesIds = new Set(queries.filter(({ isSeries }) => isSeries).map(({ cardId }) => cardId));
  const query: [string, string | number][] = [
    ["include", "overrides"],
    ["dashboard", dashboard.id],
    ...[...seriesIds].map((id): [string, number] => ["question", id]),
  ];
  const call = { method: "POST", path: "/api/cache/invalidate", query, repeatable: true, accept: [402, 404] };
  return metabase.call(call, (answer) => {
    const { status, text } = answer;
    if (status === 402 || (status === 404 && text.includes("endpoint does not exist"))) return "unsupported";
    if (status === 404) throw new BadResponseError(statusFailure(answer));
    if (readJson(answer, z.object({ count: z.number() })).count > 0) return "invalidated";
    throw new BadResponseError({ what: "invalidated no card", said: text, isOutcomeUnknown: false });
  });
}

const resultSchema = z.object({
  status: z.string(),
  error: z.unknown().optional(),
  cached: z.union([z.string(), z.boolean()]).nullish(),
  updated_at: z.string().nullish(),
});

/** `filledAtMs` is NaN for a hit that doesn't say when it was stored. */
export type CacheAnswer = { isHit: false } | { isHit: true; filledAtMs: number };

/** Only `completed` is a success, whatever the HTTP status. A failed query is bad SQL, so it isn't retried. */
function readResult(answer: HttpResponse): CacheAnswer {
  if (answer.status >= 400 && !/"status"\s*:\s*"failed"/.test(answer.text))
    throw new BadResponseError(statusFailure(answer));
  const { status, error, cached, updated_at } = readJson(answer, resultSchema);
  if (status !== "completed") {
    const said = typeof error === "string" ? error : JSON.stringify(error);
    const what = status === "failed" ? "could not run the query" : "did not complete the query";
    throw new BadResponseError({
      what,
      said,
      isTransient: status === "interrupted",
      isOutcomeUnknown: false,
    });
  }
  if (!cached) return { isHit: false };
  // Metabase can write a zone's name after the offset.
  const filledAt = (cached === true ? (updated_at ?? "") : cached).replace(/\[.*\]$/, "");
  return { isHit: true, filledAtMs: Date.parse(filledAt) };
}

const QUERY_CALL = { method: "POST", repeatable: true, attempts: 2, accept: [400, 500] };

export function runQuery(
  metabase: Metabase,
  { path, parameters }: CardQuery,
  timeoutMs: number,
): Promise<CacheAnswer> {
  return metabase.call({ ...QUERY_CALL, path, json: { parameters }, timeoutMs }, readResult);
}

/** Overwrites the card's own entry, which is also the dashboard's where no filter has a value. */
export async function rerunCard(metabase: Metabase, { cardId }: CardQuery, timeoutMs: number): Promise<void> {
  const path = `/api/card/${cardId}/query`;
  await metabase.call({ ...QUERY_CALL, path, json: { ignore_cache: true }, timeoutMs }, readResult);
}

const policies = z.object({ data: z.array(z.object({ strategy: z.object({ type: z.string() }) })) });

/** The type of the policy that the dashboard's cards inherit, or undefined where the key may not see it. */
export async function inheritedPolicy(metabase: Metabase, dashboard: Dashboard): Promise<string | undefined> {
  const databaseId = cardQueries(dashboard).queries[0]?.databaseId;
  const levels: Record<string, string | number>[] = [
    { model: "dashboard", id: dashboard.id },
    ...(databaseId ? [{ model: "database", id: databaseId }] : []),
    { model: "root" },
  ];
  try {
    for (const query of levels) {
      const type = await metabase.call({ path: "/api/cache", query, accept: [402], attempts: 1 }, (answer) =>
        answer.status === 402 ? undefined : readJson(answer, policies).data[0]?.strategy.type,
      );
      if (type) return type;
    }
    return "nocache";
  } catch (error) {
    // The policy only explains a result, so not knowing it is no failure.
    if (error instanceof ServiceError) return undefined;
    throw error;
  }
}
