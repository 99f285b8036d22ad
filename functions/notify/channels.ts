import type { Config } from "../config/schema.ts";
import { declaredSecrets } from "../config/secrets.ts";
import type { RetryOptions } from "../integrations/http.ts";
import type { Env } from "../lib/env.ts";
import { redactor } from "../lib/secrets.ts";
import type { Notice, Notifier } from "../ports/notifier.ts";
import { slackNotifier } from "./slack/notifier.ts";

/** Each gives its notifier, or undefined where it is not configured. */
const CHANNELS = [slackNotifier];

export const NO_CHANNEL = "Slack is not configured";

export function notifiersFor(
  { services, config, signal }: { services: { env: Env }; config: Config; signal?: AbortSignal },
  retryOptions?: RetryOptions,
): Notifier[] {
  return CHANNELS.flatMap((channel) => channel(services.env, config, { signal, ...retryOptions }) ?? []).map(
    (notifier) => {
      const mask = (notice: Notice): Notice => maskedNotice(notice, services.env, config);
      const { post, update } = notifier;
      return {
        ...notifier,
        post: (notice, placement) => post(mask(notice), placement),
        update: update && ((ref, notice) => update(ref, mask(notice))),
      };
    },
  );
}

/** Before a channel cuts or escapes its text, which would hide a secret from the mask. */
export function maskedNotice(notice: Notice, env: Env, config: Config): Notice {
  const redact = redactor(env, declaredSecrets(config));
  return JSON.parse(JSON.stringify(notice), (key, value) =>
    typeof value === "string" && key !== "severity" ? redact(value) : value,
  );
}
