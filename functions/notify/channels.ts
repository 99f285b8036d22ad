import type { Config } from "../config/schema.ts";
import type { RetryOptions } from "../integrations/http.ts";
import type { Env } from "../lib/env.ts";
import type { Notifier } from "../ports/notifier.ts";
import { slackNotifier } from "./slack/notifier.ts";

/** Each gives its notifier, or undefined where it is not configured. */
const CHANNELS = [slackNotifier];

export const NO_CHANNEL = "Slack is not configured";

export function notifiersFor(
  { services, config, signal }: { services: { env: Env }; config: Config; signal?: AbortSignal },
  retryOptions?: RetryOptions,
): Notifier[] {
  return CHANNELS.flatMap((channel) => channel(services.env, config, { signal, ...retryOptions }) ?? []);
}
