// An alert that belongs to no run's thread, such as drift or a night that never started.
import type { SlackConfig } from "../../config/integrations/slack.ts";
import type { RetryOptions } from "../../integrations/http.ts";
import { ServiceError } from "../../integrations/service-error.ts";
import type { Env } from "../../lib/env.ts";
import { bold, link, message, plain, preformatted } from "./blocks.ts";
import { connectSlack, isSlackConfigured, SLACK_NOT_CONFIGURED } from "./client.ts";

/** All of it is plain text, of any length and from any source. */
export interface Alert {
  title: string;
  lines?: string[];
  /** Shown monospaced: an error, a diff or a command. */
  code?: string;
  links?: { label: string; url: string }[];
}

export interface AlertResult {
  /** After `in-doubt` the message may be there, so sending it again may post it twice. */
  status: "posted" | "skipped" | "would" | "failed" | "in-doubt";
  detail: string;
}

/**
 * Slack's failures come back as the result.
 * Posting only once is up to the caller, who knows what makes two alerts the same.
 */
export async function sendAlert(
  platform: { env: Env; suppressEffects?: boolean },
  config: Partial<SlackConfig> | undefined,
  { title, lines = [], code, links = [] }: Alert,
  retryOptions: RetryOptions = {},
): Promise<AlertResult> {
  if (!isSlackConfigured(platform.env, config)) return { status: "skipped", detail: SLACK_NOT_CONFIGURED };
  if (platform.suppressEffects) return { status: "would", detail: `would post to Slack: ${title}` };
  const content = message(title, [
    [bold(title), ...lines.map((line) => plain(line, 1000))],
    code ? [preformatted(code, 2500)] : [],
    links.map(({ url, label }) => link(url, label)),
  ]);
  try {
    const slack = connectSlack(platform.env, config, retryOptions);
    await slack.post(content);
    return { status: "posted", detail: `posted to ${slack.destination}` };
  } catch (error) {
    if (!(error instanceof ServiceError)) throw error;
    return { status: error.isInDoubt ? "in-doubt" : "failed", detail: error.message };
  }
}
