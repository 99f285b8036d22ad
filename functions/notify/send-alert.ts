// An alert that belongs to no run's thread, such as drift or a run that never started.
import type { Config } from "../config/schema.ts";
import type { RetryOptions } from "../integrations/http.ts";
import { ServiceError } from "../integrations/service-error.ts";
import type { Env } from "../lib/env.ts";
import type { Notice } from "../ports/notifier.ts";
import { NO_CHANNEL, notifiersFor } from "./channels.ts";

/** After `outcome-unknown` the message may be there, so sending it again may post it twice. */
const WORST_FIRST = ["failed", "outcome-unknown", "would", "posted"] as const;

export type AlertResult = { status: (typeof WORST_FIRST)[number] | "skipped"; detail: string };

/** Gives the worst of the channels' results. Posting only once is up to the caller. */
export async function sendAlert(
  services: { env: Env; suppressEffects?: boolean },
  config: Config,
  notice: Notice,
  retryOptions?: RetryOptions,
): Promise<AlertResult> {
  const results = await Promise.all(
    notifiersFor({ services, config }, retryOptions).map(async (notifier): Promise<AlertResult> => {
      if (services.suppressEffects)
        return { status: "would", detail: `would post to ${notifier.name}: ${notice.title}` };
      try {
        return { status: "posted", detail: `posted to ${(await notifier.post(notice)).destination}` };
      } catch (error) {
        if (!(error instanceof ServiceError)) throw error;
        return { status: error.isOutcomeUnknown ? "outcome-unknown" : "failed", detail: error.message };
      }
    }),
  );
  const status = WORST_FIRST.find((worst) => results.some(({ status }) => status === worst)) ?? "skipped";
  return { status, detail: results.map(({ detail }) => detail).join("; ") || NO_CHANNEL };
}
