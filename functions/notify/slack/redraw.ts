// Edits to what a run has already posted. Only a bot can edit, and an edit notifies nobody.
import { messageOf } from "../../lib/errors.ts";
import type { RunContext } from "../../runs/context.ts";
import type { RunView } from "../../status/view.ts";
import type { ForecastView } from "../../status/with-forecast.ts";
import type { SlackMessage } from "./blocks.ts";
import { connectSlack, type MessageRef } from "./client.ts";
import { heartbeatMessage, recoveredMessage } from "./messages.ts";
import { openAlerts, rootOf } from "./posts.ts";

type Context = RunContext & { signal?: AbortSignal };

/** Secrets are masked before any text is cut or escaped, which would hide them from the mask. */
export function masked<View extends RunView>({ services }: RunContext, view: View): View {
  return JSON.parse(services.redact(JSON.stringify(view)));
}

async function edit(
  { services, config, signal }: Context,
  ref: MessageRef,
  content: SlackMessage,
): Promise<string | undefined> {
  if (services.suppressEffects) return undefined;
  try {
    await connectSlack(services.env, config.slack, { signal }).update(ref, content);
    return undefined;
  } catch (error) {
    return `An earlier message was not updated. ${messageOf(error)}`;
  }
}

/**
 * Makes the heartbeat show `view`, with its estimate if it has one. Does nothing where there is none to edit.
 * It never throws: what went wrong, if anything, is the result.
 */
export async function redrawHeartbeat(context: Context, view: ForecastView): Promise<string | undefined> {
  const root = rootOf(context.run);
  if (root?.kind !== "heartbeat" || !root.ref) return undefined;
  return edit(context, root.ref, heartbeatMessage(masked(context, view)));
}

/** Marks every open alert as recovered, in Slack and in the run. Gives the first thing that went wrong. */
export async function markRecovery(context: Context, view: RunView): Promise<string | undefined> {
  const alerts = openAlerts(context.run);
  if (alerts.length === 0) return undefined;
  const problems = await Promise.all(
    alerts.map(({ ref, blocks = [] }) => ref && edit(context, ref, recoveredMessage(view, blocks))),
  );
  await context.update((run) => {
    for (const alert of openAlerts(run)) Object.assign(alert, { isRecovered: true, blocks: undefined });
  });
  return problems.find(Boolean);
}
