// Sending a dashboard. Metabase has no idempotency key: every call mails everyone.
import * as z from "zod";
import type { SendConfig } from "../../config/integrations/metabase.ts";
import { count, listSome } from "../../lib/text.ts";
import { ServiceError } from "../service-error.ts";
import type { Metabase } from "./client.ts";
import { cardQueries, type Dashboard, dashboardLabel } from "./dashboard.ts";

/** The call returns only when every card has been run and drawn. */
const SEND_TIMEOUT_MS = 290_000;

const channelSchema = z.looseObject({
  channel_type: z.string(),
  enabled: z.boolean().optional(),
  recipients: z.array(z.unknown()).nullish(),
  details: z.looseObject({ channel: z.string().nullish() }).nullish(),
});

const subscriptionSchema = z.looseObject({
  id: z.number().optional(),
  name: z.string().nullish(),
  archived: z.boolean().nullish(),
  cards: z.array(z.unknown()).nullish(),
  channels: z.array(channelSchema),
});

export type Subscription = z.output<typeof subscriptionSchema>;

function toAddresses(dashboard: Dashboard, addresses: string[]): Subscription {
  const cards = cardQueries(dashboard)
    .queries.filter(({ isSeries }) => !isSeries)
    .map(({ cardId, dashcardId }) => ({
      id: cardId,
      dashboard_card_id: dashcardId,
      include_csv: false,
      include_xls: false,
    }));
  const recipients = addresses.map((email) => ({ email }));
  const channel = {
    channel_type: "email",
    enabled: true,
    schedule_type: "daily",
    schedule_hour: 8,
    recipients,
  };
  return { cards, channels: [channel], skip_if_empty: false };
}

async function savedSubscription(
  metabase: Metabase,
  dashboard: Dashboard,
  id?: number,
): Promise<Subscription> {
  const all = await metabase.json(
    { path: "/api/pulse", query: { dashboard_id: dashboard.id } },
    z.array(subscriptionSchema),
  );
  const live = all.filter(({ archived }) => !archived);
  const [found, another] = live.filter((subscription) => id === undefined || subscription.id === id);
  const label = dashboardLabel(dashboard);
  const ids = listSome(live.map((subscription) => String(subscription.id)));
  if (another)
    throw new ServiceError(
      `Metabase has several subscriptions to ${label}: ${ids}. Choose one with metabase.send.subscription.`,
    );
  if (!found) {
    throw new ServiceError(
      `Metabase shows this key no subscription ${id ? `${id} ` : ""}to ${label}${ids && `, only ${ids}`}. ` +
        "Only an administrator's key sees other people's. Save one, or list addresses in metabase.send.to.",
    );
  }
  // The send-now call would also deliver to a channel that someone has switched off.
  return { ...found, channels: found.channels.filter(({ enabled }) => enabled !== false) };
}

/** Reads only. Metabase answers a send with `ok` even when nothing can be delivered, so that is ruled out here. */
export async function prepareSubscription(
  metabase: Metabase,
  dashboard: Dashboard,
  config: SendConfig,
): Promise<Subscription> {
  const subscription = config.to
    ? toAddresses(dashboard, config.to)
    : await savedSubscription(metabase, dashboard, config.subscription);
  const label = dashboardLabel(dashboard);
  if (!subscription.cards?.length)
    throw new ServiceError(`Metabase shows this key no card to send on ${label}.`);
  const channels = subscription.channels.filter((it) => it.channel_type !== "email" || it.recipients?.length);
  if (channels.length === 0)
    throw new ServiceError(`Metabase shows this key no active recipient of ${label}.`);

  const form = await metabase.json(
    { path: "/api/pulse/form_input" },
    z.object({ channels: z.record(z.string(), z.object({ configured: z.boolean().nullish() })) }),
  );
  const unready = channels.find(({ channel_type }) => !form.channels[channel_type]?.configured);
  if (unready)
    throw new ServiceError(
      `Metabase can't send by ${unready.channel_type}: set that up in its admin settings.`,
    );
  return {
    ...subscription,
    name: subscription.name?.trim() || dashboard.name,
    dashboard_id: dashboard.id,
    channels,
  };
}

/** "12 recipients and #leadership". */
export function audience({ channels }: Subscription): string {
  return channels
    .map(({ channel_type, recipients, details }) =>
      channel_type === "email"
        ? count(recipients?.length ?? 0, "recipient")
        : (details?.channel ?? channel_type),
    )
    .join(" and ");
}

export async function sendSubscription(metabase: Metabase, subscription: Subscription): Promise<void> {
  const call = { method: "POST", path: "/api/pulse/test", json: subscription, timeoutMs: SEND_TIMEOUT_MS };
  await metabase.json(call, z.object({ ok: z.literal(true) }));
}
