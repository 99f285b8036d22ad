// A dashboard, and the queries that a browser sends when someone opens it.
import pLimit from "p-limit";
import * as z from "zod";
import { shorten } from "../../lib/text.ts";
import { ServiceError } from "../service-error.ts";
import { type Metabase, readPages } from "./client.ts";

const list = <T>(item: z.ZodType<T>): z.ZodType<T[], unknown> =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const cardSchema = z.object({
  id: z.number().nullish(),
  name: z.string().nullish(),
  display: z.string().nullish(),
  query_type: z.string().nullish(),
  database_id: z.number().nullish(),
  archived: z.boolean().nullish(),
  /** Absent where the key may not read the card. */
  dataset_query: z.unknown().optional(),
});

const dashcardSchema = z.object({
  id: z.number(),
  card_id: z.number().nullish(),
  card: cardSchema.nullish(),
  series: list(cardSchema),
  dashboard_tab_id: z.number().nullish(),
  parameter_mappings: list(
    z.object({ parameter_id: z.string(), card_id: z.number().nullish(), target: z.unknown().optional() }),
  ),
  visualization_settings: z.object({ virtual_card: z.unknown().optional() }).nullish(),
});

export const dashboardSchema = z.object({
  id: z.number(),
  name: z.string(),
  archived: z.boolean().nullish(),
  view_count: z.number().nullish(),
  tabs: list(z.object({ id: z.number(), position: z.number().nullish() })),
  parameters: list(z.object({ id: z.string(), type: z.string(), default: z.unknown().optional() })),
  dashcards: z.array(dashcardSchema),
});

export type Dashboard = z.output<typeof dashboardSchema>;
type Dashcard = z.output<typeof dashcardSchema>;

export interface Parameter {
  id: string;
  type: string;
  value: unknown;
  target: unknown;
  options?: { "case-sensitive": false };
}

export interface CardQuery {
  dashcardId: number;
  cardId: number;
  cardName: string;
  databaseId: number | undefined;
  path: string;
  parameters: Parameter[];
  isPivot: boolean;
  isSeries: boolean;
  /** 0 for the tab that opens first. */
  tabRank: number;
}

const IGNORES_CASE = /^string\/(contains|does-not-contain|starts-with|ends-with)$/;

function defaultValue({ type, default: value }: Dashboard["parameters"][number]): unknown {
  if (value === undefined || value === null || value === "") return null;
  if (Array.isArray(value)) return value.length > 0 ? value : null;
  return /^(string|number)\//.test(type) ? [value] : value;
}

/** The server applies no defaults: without these it would run, and cache, a query that nobody asks for. */
function parametersFor(dashboard: Dashboard, dashcard: Dashcard, cardId: number): Parameter[] {
  return dashboard.parameters.flatMap((parameter) => {
    const { id, type } = parameter;
    const mapping = dashcard.parameter_mappings.find((it) => it.parameter_id === id && it.card_id === cardId);
    if (!mapping) return [];
    const sent = { id, type, value: defaultValue(parameter), target: mapping.target };
    return [IGNORES_CASE.test(type) ? { ...sent, options: { "case-sensitive": false as const } } : sent];
  });
}

/** The queries of every tab, and the cards that have none because the key may not read them. */
export function cardQueries(dashboard: Dashboard): { queries: CardQuery[]; unreadableIds: number[] } {
  const tabIds = dashboard.tabs.toSorted((a, b) => (a.position ?? 0) - (b.position ?? 0)).map(({ id }) => id);
  const queries: CardQuery[] = [];
  const unreadableIds: number[] = [];
  for (const dashcard of dashboard.dashcards) {
    if (!dashcard.card_id || dashcard.visualization_settings?.virtual_card) continue;
    for (const [index, card] of [{ ...dashcard.card, id: dashcard.card_id }, ...dashcard.series].entries()) {
      if (!card.id || card.archived) continue;
      if (!card.dataset_query) {
        unreadableIds.push(card.id);
        continue;
      }
      const isPivot = card.display === "pivot" && card.query_type !== "native";
      queries.push({
        dashcardId: dashcard.id,
        cardId: card.id,
        cardName: shorten(card.name ?? `card ${card.id}`, 80),
        databaseId: card.database_id ?? undefined,
        path: `/api/dashboard/${isPivot ? "pivot/" : ""}${dashboard.id}/dashcard/${dashcard.id}/card/${card.id}/query`,
        parameters: parametersFor(dashboard, dashcard, card.id),
        isPivot,
        isSeries: index > 0,
        tabRank: Math.max(tabIds.indexOf(dashcard.dashboard_tab_id ?? -1), 0),
      });
    }
  }
  return { queries, unreadableIds };
}

/** "Revenue (2)". */
export function dashboardLabel({ id, name }: Pick<Dashboard, "id" | "name">): string {
  return `${shorten(name, 80)} (${id})`;
}

export async function readDashboard(metabase: Metabase, id: number): Promise<Dashboard> {
  const dashboard = await metabase.json({ path: `/api/dashboard/${id}` }, dashboardSchema);
  if (dashboard.archived)
    throw new ServiceError(`Metabase has the dashboard ${dashboardLabel(dashboard)} in its trash.`);
  return dashboard;
}

const listed = dashboardSchema.pick({ id: true, archived: true, view_count: true });

/** The plain listing is deprecated. Search finds the same dashboards, without their view counts. */
async function listDashboards(metabase: Metabase): Promise<z.output<typeof listed>[]> {
  try {
    return await metabase.json({ path: "/api/dashboard" }, z.array(listed));
  } catch (error) {
    if (!(error instanceof ServiceError && error.status === 404)) throw error;
    return readPages(metabase, "/api/search", listed, { models: "dashboard" });
  }
}

export async function mostViewed(metabase: Metabase, amount: number): Promise<number[]> {
  const live = (await listDashboards(metabase)).filter(({ archived }) => !archived);
  const counted = await pLimit(4).map(live, (row) =>
    typeof row.view_count === "number" ? row : metabase.json({ path: `/api/dashboard/${row.id}` }, listed),
  );
  return counted
    .sort((a, b) => (b.view_count ?? 0) - (a.view_count ?? 0) || a.id - b.id)
    .slice(0, amount)
    .map(({ id }) => id);
}
