// Metabase's query processor: how a request's parameters become a cache key, and when an entry is served.
import { createHash } from "node:crypto";
import * as z from "zod";
import { Refusal, type StandInReply } from "../service.ts";
import type { Card, Content, StoredDashboard, StoredDashcard } from "./content.ts";

export const requestSchema = z.object({
  parameters: z
    .array(
      z.object({
        id: z.string(),
        type: z.string().optional(),
        value: z.unknown().optional(),
        options: z.unknown().optional(),
      }),
    )
    .default([]),
  ignore_cache: z.boolean().optional(),
});

/** The stored mapping gives the target. A dashboard's defaults are never applied, and null is the same as absent. */
export function resolveFilters(
  dashboard: StoredDashboard,
  dashcard: StoredDashcard,
  cardId: number,
  sent: z.output<typeof requestSchema>["parameters"],
): string[] {
  return sent.flatMap(({ id, type, value, options }) => {
    const declared = dashboard.parameters.find((parameter) => parameter.id === id);
    if (!declared) throw new Refusal(400, `Dashboard does not have a parameter with ID "${id}".`);
    if (type && type !== declared.type) throw new Refusal(400, `Invalid parameter type ${type}`);
    const mapping = dashcard.mappings?.find((it) => it.parameter_id === id && it.card_id === cardId);
    if (!mapping || value === null || value === undefined) return [];
    const wrapped = /^(string|number)\//.test(declared.type) ? [value].flat() : value;
    return [JSON.stringify([mapping.target, declared.type, wrapped, options])];
  });
}

export interface QueryCache {
  run(card: Card, filters: string[], options?: { isPivot?: boolean; ignoresCache?: boolean }): StandInReply;
  /** How many queries have reached the warehouse. */
  warehouseQueries: number;
  /** For so many more requests an expired entry is served, as while another caller refreshes it. */
  leasedRequests: number;
}

export function queryCache(content: Content): QueryCache {
  const entries = new Map<string, { filledAtMs: number; dataVersion: number }>();
  const cache: QueryCache = {
    warehouseQueries: 0,
    leasedRequests: 0,
    run(card, filters, { isPivot = false, ignoresCache = false } = {}) {
      if (card.isUnreadable) throw new Refusal(403, "You don't have permissions to do that.");
      // No user, card or dashboard is part of the key.
      const substituted = JSON.stringify([card.query ?? card.name, filters.toSorted(), isPivot]);
      const key = createHash("sha3-256").update(substituted).digest("hex");
      const isCaching = content.rootPolicy !== null && content.rootPolicy.type !== "nocache";
      const entry = isCaching && !ignoresCache ? entries.get(key) : undefined;
      const completed = (version: number, more: object): StandInReply => ({
        status: 202,
        body: { status: "completed", row_count: 1, data: { rows: [[version]], cols: [{}] }, ...more },
      });

      if (entry && (entry.filledAtMs >= (card.invalidatedAtMs ?? 0) || cache.leasedRequests-- > 0)) {
        const at = new Date(entry.filledAtMs).toISOString();
        return completed(
          entry.dataVersion,
          content.release === "older" ? { cached: true, updated_at: at } : { cached: at },
        );
      }
      cache.warehouseQueries += 1;
      if (card.error) {
        const body = { status: "failed", error: card.error, row_count: 0, data: { rows: [], cols: [] } };
        return { status: content.release === "older" ? 202 : 500, body };
      }
      if (isCaching && !card.isTooLargeToCache)
        entries.set(key, { filledAtMs: tick(), dataVersion: content.dataVersion });
      return completed(content.dataVersion, content.release === "older" ? {} : { cached: null });
    },
  };
  return cache;
}

let lastMs = 0;

/** The time, and never the same twice, so that what happens within one millisecond keeps its order. */
export function tick(): number {
  lastMs = Math.max(Date.now(), lastMs + 0.001);
  return lastMs;
}
