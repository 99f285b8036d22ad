import * as z from "zod";
import {
  duration,
  flag,
  httpUrl,
  listOf,
  parsedText,
  positiveDuration,
  text,
  wholeNumber,
} from "../values.ts";

const MAX_DASHBOARDS = 200;
const MAX_RECIPIENTS = 200;

/** The number alone, or as the address bar shows it. */
const dashboardId = parsedText(
  (value) => Number(/^(?:\S*\/dashboard\/)?([1-9]\d{0,9})(?:[-/?#]\S*)?$/.exec(value)?.[1]) || undefined,
  (value) => `"${value}" is not a dashboard. Write the number in its address: 2 for /dashboard/2-revenue.`,
);

const emailAddress = parsedText(
  (value) =>
    z.email({ pattern: z.regexes.html5Email }).safeParse(/<([^<>]+)>$/.exec(value)?.[1] ?? value).data,
  (value) => `"${value}" is not an email address.`,
);

/** A list, or one line with commas as in a mail's To field. */
function commaList<T>(item: z.ZodType<T, string | number>, max: number): z.ZodType<T[], unknown> {
  const split = (value: unknown): unknown =>
    typeof value === "string" ? value.split(/[,;]/).filter((part) => part.trim()) : value;
  return z
    .preprocess(split, listOf(item))
    .refine((items) => items.length > 0 && items.length <= max, `must list from 1 to ${max}.`)
    .transform((items) => [...new Set(items)])
    .meta({ singleItemAllowed: true });
}

/** Node's fetch gives up on an answer's headers after five minutes. */
const callTimeout = positiveDuration.refine(({ ms }) => ms <= 300_000, "must be at most 5m.");

const warmSchema = z
  .strictObject({
    dashboards: commaList(dashboardId, MAX_DASHBOARDS).optional().describe("The dashboards to warm, by id."),
    top: wholeNumber(1, MAX_DASHBOARDS).optional().describe("Warms this many of the most viewed dashboards."),
    concurrency: wholeNumber(1, 32).prefault(4).describe("How many queries run at once."),
    query_timeout: callTimeout.prefault("2m").describe("How long one card's query may take."),
  })
  .refine(
    ({ dashboards, top }) => dashboards || top,
    "needs dashboards, such as [2, 7], or top, such as 20.",
  );

const sendSchema = z
  .strictObject({
    dashboard: dashboardId.describe("The dashboard to send, by id."),
    to: commaList(emailAddress, MAX_RECIPIENTS)
      .optional()
      .describe("Mails these addresses instead of the saved subscription."),
    subscription: wholeNumber(1, 2 ** 31)
      .optional()
      .describe("Which saved subscription to send, where the dashboard has several."),
  })
  .refine(({ to, subscription }) => !(to && subscription), "takes to or subscription, not both.");

const docsSchema = z.strictObject({
  schemas: listOf(text)
    .prefault([])
    .describe("Syncs only these schemas; * matches any text. By default, all."),
  sync_timeout: duration
    .refine(({ ms }) => ms <= 600_000, "must be at most 10m.")
    .prefault("30s")
    .describe("How long to wait for Metabase to notice new tables and columns."),
  overwrite: flag
    .prefault(false)
    .describe("Erases descriptions, names and hiding set in Metabase wherever dbt has none."),
});

export const metabaseSchema = z.strictObject({
  url: httpUrl
    .refine((url) => !/^\w+:\/\/[^/]*@/.test(url), "must not hold a password. Set $METABASE_API_KEY instead.")
    .transform((url) => url.replace(/\/(api|(dashboard|question|collection)\/.*)$/, ""))
    .describe("Metabase's address. The key comes from $METABASE_API_KEY."),
  database: z
    .union([text, z.number().transform(String)])
    .optional()
    .describe("The warehouse's name in Metabase. Turns on the docs sync."),
  docs: docsSchema.prefault({}).describe("How dbt's docs are copied to Metabase."),
  warm: warmSchema.optional().describe("Dashboards whose caches are refreshed after the build."),
  send: sendSchema.optional().describe("A dashboard that is sent once the data is ready."),
  timeout: callTimeout.prefault("30s").describe("How long an ordinary call to Metabase may take."),
});

export type MetabaseConfig = z.output<typeof metabaseSchema>;
export type WarmConfig = z.output<typeof warmSchema>;
export type SendConfig = z.output<typeof sendSchema>;
