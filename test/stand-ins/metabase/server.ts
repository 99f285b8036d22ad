// Metabase's HTTP API, as far as sunup, dbt-metabase and a viewer's browser use it.
import * as z from "zod";
import {
  Refusal,
  type Route,
  type ServiceRequest,
  type StandIn,
  type StandInReply,
  serveStandIn,
} from "../service.ts";
import { type Card, type Content, type StoredDashboard, sampleContent } from "./content.ts";
import { type QueryCache, queryCache, requestSchema, resolveFilters, tick } from "./queries.ts";

export const METABASE_KEY = "mb_stand-in-key";

export interface MetabaseStandIn extends StandIn {
  content: Content;
  cache: QueryCache;
  /** Each send: who got it, and the `dataVersion` that each card showed. */
  mails: { to: string[]; dataVersions: number[] }[];
  env: { METABASE_API_KEY: string };
}

const sendSchema = z.object({
  name: z.string().trim().min(1),
  dashboard_id: z.number(),
  cards: z
    .array(
      z.object({
        id: z.number(),
        dashboard_card_id: z.number(),
        include_csv: z.boolean(),
        include_xls: z.boolean(),
      }),
    )
    .min(1),
  channels: z
    .array(
      z.object({
        channel_type: z.enum(["email", "slack"]),
        schedule_type: z.string(),
        recipients: z.array(z.object({ email: z.email() })).default([]),
      }),
    )
    .min(1),
});

function valid<T>(schema: z.ZodType<T>, json: unknown): T {
  const parsed = schema.safeParse(json);
  if (!parsed.success) throw new Refusal(400, { errors: z.prettifyError(parsed.error) });
  return parsed.data;
}

function byId<T extends { id: number }>(items: T[], id: unknown): T {
  const found = items.find((item) => item.id === Number(id));
  if (!found) throw new Refusal(404, "Not found.");
  return found;
}

/** One item a page where a limit is given, so a reader that stops at the first page misses some. */
function page(items: unknown[], query: URLSearchParams): StandInReply {
  const offset = Number(query.get("offset"));
  return {
    body: { data: query.has("limit") ? items.slice(offset, offset + 1) : items, total: items.length },
  };
}

function cardJson({ id, name, display = "table", isNative, isUnreadable, query }: Card): object {
  if (isUnreadable) return { id };
  return {
    id,
    name,
    display,
    query_type: isNative ? "native" : "query",
    database_id: 2,
    dataset_query: { text: query ?? name },
  };
}

function dashboardJson(dashboard: StoredDashboard, cards: Card[]): object {
  const dashcards = dashboard.dashcards.map(
    ({ id, cardId, tabId = null, seriesIds = [], mappings = [] }) => ({
      id,
      card_id: cardId,
      card: cardId ? cardJson(byId(cards, cardId)) : {},
      series: seriesIds.map((seriesId) => cardJson(byId(cards, seriesId))),
      dashboard_tab_id: tabId,
      parameter_mappings: mappings,
      visualization_settings: cardId ? {} : { virtual_card: { display: "text" } },
    }),
  );
  // These belong to the key's own user, and are not what a viewer gets.
  return { ...dashboard, dashcards, last_used_param_values: { region: ["US"] } };
}

/** `moreRoutes` come first, for calls that the stand-in doesn't know. */
export async function startMetabase(
  changes: Partial<Content> = {},
  moreRoutes: Route[] = [],
): Promise<MetabaseStandIn> {
  const content = { ...sampleContent(), ...changes };
  const cache = queryCache(content);
  const mails: MetabaseStandIn["mails"] = [];

  function requirePro(): void {
    if (content.edition !== "pro") throw new Refusal(402, "Granular Caching is a paid feature.");
  }

  function queryDashcard(
    { json }: ServiceRequest,
    ...[pivot, dashboardId, dashcardId, cardId]: string[]
  ): StandInReply {
    const dashboard = byId(content.dashboards, dashboardId);
    const dashcard = byId(dashboard.dashcards, dashcardId);
    const card = byId(content.cards, cardId);
    if (![dashcard.cardId, ...(dashcard.seriesIds ?? [])].includes(card.id))
      throw new Refusal(404, "Not found.");
    const filters = resolveFilters(dashboard, dashcard, card.id, valid(requestSchema, json).parameters);
    return cache.run(card, filters, { isPivot: Boolean(pivot) });
  }

  function invalidate({ query }: ServiceRequest): StandInReply {
    requirePro();
    if (!query.has("dashboard") && !query.has("question")) throw new Refusal(400, "No target.");
    // Only the root has a policy here, so nothing else has one to stamp.
    if (query.get("include") !== "overrides")
      return { body: { count: 0, message: "Nothing to invalidate." } };
    const dashcards = query.getAll("dashboard").flatMap((id) => byId(content.dashboards, id).dashcards);
    const ids = [...dashcards.map(({ cardId }) => cardId), ...query.getAll("question").map(Number)];
    const cards = content.cards.filter(({ id }) => ids.includes(id));
    for (const card of cards) card.invalidatedAtMs = tick();
    return { body: { count: cards.length || -1, message: "Invalidated." } };
  }

  /** A subscription applies the dashboard's defaults, reads the cache, and ignores `enabled`. */
  function send({ json }: ServiceRequest): StandInReply {
    const { dashboard_id, channels } = valid(sendSchema, json);
    const dashboard = byId(content.dashboards, dashboard_id);
    if (dashboard.archived || !content.canSendEmail) return { body: { ok: true } };
    const defaults = dashboard.parameters.map(({ id, default: value }) => ({
      id,
      value: String(value) ? value : null,
    }));
    const dataVersions = dashboard.dashcards.flatMap((dashcard) =>
      [dashcard.cardId ?? [], dashcard.seriesIds ?? []].flat().flatMap((id) => {
        const { body } = cache.run(
          byId(content.cards, id),
          resolveFilters(dashboard, dashcard, id, defaults),
        );
        return (body as { data: { rows: number[][] } }).data.rows.flat();
      }),
    );
    mails.push({
      to: channels.flatMap(({ recipients }) => recipients.map(({ email }) => email)),
      dataVersions,
    });
    return { body: { ok: true } };
  }

  const routes: Route[] = [
    ...moreRoutes,
    [
      "GET /api/session/properties",
      () => {
        const isPro = content.edition === "pro";
        return {
          body: {
            version: { tag: isPro ? "v1.57.0" : "v0.57.0" },
            "token-features": { cache_granular_controls: isPro },
          },
        };
      },
    ],
    [
      "GET /api/dashboard",
      () => ({
        body: content.dashboards
          .filter(({ archived }) => !archived)
          .map(({ id, name, view_count }) => ({ id, name, view_count })),
      }),
    ],
    [
      "GET /api/search",
      ({ query }) =>
        page(
          content.dashboards.map(({ id, archived }) => ({ id, archived })),
          query,
        ),
    ],
    [
      "GET /api/dashboard/(\\d+)",
      (_, id) => ({ body: dashboardJson(byId(content.dashboards, id), content.cards) }),
    ],
    ["POST /api/dashboard/(pivot/)?(\\d+)/dashcard/(\\d+)/card/(\\d+)/query", queryDashcard],
    [
      "POST /api/card/(\\d+)/query",
      ({ json }, id) =>
        cache.run(byId(content.cards, id), [], { ignoresCache: valid(requestSchema, json).ignore_cache }),
    ],
    ["POST /api/cache/invalidate", invalidate],
    [
      "GET /api/cache",
      ({ query }) => {
        const isRoot = query.get("model") === "root";
        if (!isRoot) requirePro();
        return {
          body: {
            data:
              isRoot && content.rootPolicy
                ? [{ model: "root", model_id: 0, strategy: content.rootPolicy }]
                : [],
          },
        };
      },
    ],
    [
      "GET /api/pulse",
      ({ query }) => ({
        body: content.subscriptions.filter((it) => it.dashboard_id === Number(query.get("dashboard_id"))),
      }),
    ],
    [
      "GET /api/pulse/form_input",
      () => ({
        body: { channels: { email: { configured: content.canSendEmail }, slack: { configured: false } } },
      }),
    ],
    ["POST /api/pulse/test", send],
    [
      "GET /api/database",
      ({ query }) =>
        page(
          [
            { id: 1, name: "Sample Database" },
            { id: 2, name: "Analytics" },
          ],
          query,
        ),
    ],
    [
      "POST /api/database/2/sync_schema",
      () => {
        content.tables.push(...content.unsyncedTables.splice(0));
        return { body: { status: "ok" } };
      },
    ],
    [
      "GET /api/database/2/metadata",
      ({ query }) => {
        const tables = content.tables.filter(
          (it) => !it.visibility_type || query.get("include_hidden") === "true",
        );
        return { body: { id: 2, engine: "postgres", details: {}, tables } };
      },
    ],
    ["PUT /api/table/(\\d+)", ({ json }, id) => ({ body: Object.assign(byId(content.tables, id), json) })],
    [
      "PUT /api/field/(\\d+)",
      ({ json }, id) => ({
        body: Object.assign(
          byId(
            content.tables.flatMap(({ fields }) => fields),
            id,
          ),
          json,
        ),
      }),
    ],
  ];
  const server = await serveStandIn(routes, ({ line, headers }) => {
    const isPublic = line === "GET /api/session/properties";
    if (!isPublic && headers["x-api-key"] !== METABASE_KEY) throw new Refusal(401, "Unauthenticated");
  });
  return { ...server, content, cache, mails, env: { METABASE_API_KEY: METABASE_KEY } };
}
