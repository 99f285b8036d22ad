// What a Metabase stand-in holds, as plain data that a test may change at any time.

export interface Card {
  id: number;
  name: string;
  /** Stands for the query's text. Cards with the same one share cache entries. */
  query?: string;
  display?: string;
  isNative?: boolean;
  /** Its query fails with this message. */
  error?: string;
  isTooLargeToCache?: boolean;
  isUnreadable?: boolean;
  invalidatedAtMs?: number;
}

export interface ParameterMapping {
  parameter_id: string;
  card_id: number;
  target: unknown;
}

export interface StoredDashcard {
  id: number;
  /** Null for text. */
  cardId: number | null;
  tabId?: number;
  seriesIds?: number[];
  mappings?: ParameterMapping[];
}

export interface StoredDashboard {
  id: number;
  name: string;
  archived?: boolean;
  view_count: number;
  tabs: { id: number; name: string; position: number }[];
  parameters: { id: string; type: string; default?: unknown }[];
  dashcards: StoredDashcard[];
}

export interface Described {
  id: number;
  name: string;
  display_name: string;
  description: string | null;
  visibility_type: string | null;
  [key: string]: unknown;
}

export interface StoredTable extends Described {
  schema: string;
  fields: Described[];
}

export interface Content {
  edition: "pro" | "open-source";
  /** Older releases say `cached: true` with `updated_at`, and report a failed query as 202 rather than 500. */
  release: "older" | "newer";
  rootPolicy: { type: string } | null;
  canSendEmail: boolean;
  cards: Card[];
  dashboards: StoredDashboard[];
  subscriptions: Record<string, unknown>[];
  /** Those of the database Analytics. */
  tables: StoredTable[];
  /** They join `tables` at the next schema sync. */
  unsyncedTables: StoredTable[];
  /** Stands for what is in the warehouse: every query returns it as its one cell. */
  dataVersion: number;
}

let nextId = 1000;

export function table(schema: string, name: string, columns: string[] = ["id"]): StoredTable {
  const described = (label: string) => ({
    id: nextId++,
    name: label,
    display_name: label,
    description: null,
  });
  const fields = columns.map((column) => ({
    ...described(column),
    visibility_type: "normal",
    fk_target_field_id: null,
    semantic_type: null,
  }));
  return { ...described(name), schema, visibility_type: null, fields };
}

const onField = (parameter_id: string, card_id: number, field: number): ParameterMapping => ({
  parameter_id,
  card_id,
  target: ["dimension", ["field", field, null], { "stage-number": 0 }],
});

/** Revenue (2) has two tabs, filters of every shape, a series, a pivot and text. Customers (7) shares a card. */
export function sampleContent(): Content {
  const revenue: StoredDashboard = {
    id: 2,
    name: "Revenue",
    view_count: 90,
    tabs: [
      { id: 22, name: "Detail", position: 1 },
      { id: 21, name: "Overview", position: 0 },
    ],
    parameters: [
      { id: "period", type: "date/all-options", default: "past30days" },
      { id: "region", type: "string/=", default: "EU" },
      { id: "search", type: "string/contains", default: ["Ltd"] },
      { id: "floor", type: "number/=", default: 0 },
      { id: "plan", type: "string/=", default: [] },
      { id: "unmapped", type: "category", default: "x" },
    ],
    dashcards: [
      { id: 104, cardId: 10, tabId: 22, mappings: [onField("search", 10, 3), onField("floor", 10, 4)] },
      { id: 105, cardId: 13, tabId: 22, mappings: [onField("period", 13, 1)] },
      {
        id: 106,
        cardId: 14,
        tabId: 22,
        mappings: [{ parameter_id: "region", card_id: 14, target: ["variable", ["template-tag", "region"]] }],
      },
      {
        id: 101,
        cardId: 10,
        tabId: 21,
        seriesIds: [11],
        mappings: [onField("period", 10, 1), onField("region", 10, 2), onField("period", 11, 5)],
      },
      { id: 102, cardId: 12, tabId: 21, mappings: [onField("plan", 12, 6)] },
      { id: 103, cardId: null, tabId: 21 },
    ],
  };
  const plain = { tabs: [], parameters: [] };
  const channel = { channel_type: "email", enabled: true, schedule_type: "daily", schedule_hour: 8 };
  return {
    edition: "pro",
    release: "newer",
    rootPolicy: { type: "duration" },
    canSendEmail: true,
    cards: [
      { id: 10, name: "MRR" },
      { id: 11, name: "Target" },
      { id: 12, name: "Customers" },
      { id: 13, name: "Plan by month", display: "pivot" },
      { id: 14, name: "Refunds", display: "pivot", isNative: true },
      { id: 15, name: "Churn" },
    ],
    dashboards: [
      revenue,
      { id: 5, name: "Scratch", view_count: 1, ...plain, dashcards: [{ id: 501, cardId: 12 }] },
      {
        id: 7,
        name: "Customers",
        view_count: 40,
        ...plain,
        dashcards: [
          { id: 701, cardId: 12 },
          { id: 702, cardId: 15 },
        ],
      },
    ],
    subscriptions: [
      {
        id: 31,
        name: null,
        dashboard_id: 2,
        archived: false,
        cards: [{ id: 10, dashboard_card_id: 101, include_csv: false, include_xls: false }],
        channels: [
          { ...channel, recipients: [{ email: "everyone@example.com" }] },
          { ...channel, enabled: false, recipients: [{ email: "switched-off@example.com" }] },
        ],
      },
    ],
    tables: [],
    unsyncedTables: [],
    dataVersion: 1,
  };
}
