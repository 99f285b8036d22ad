// An alert that belongs to no run's thread, such as drift or a night that never started.
import type { SlackConfig } from "../../config/slack.ts";
import type { Patience } from "../http.ts";
import { ServiceError } from "../service-error.ts";
import { connectSlack, isSlackConfigured, type MessageRef, SLACK_NOT_CONFIGURED } from "./client.ts";
import { bold, link, message, plain, preformatted } from "./message.ts";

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
  status: "posted" | "updated" | "skipped" | "would" | "failed" | "in-doubt";
  detail: string;
  /** Keep it, and pass it as `replaces` to edit the alert. A webhook gives none. */
  ref?: MessageRef;
}

/**
 * Posts an alert, or edits the one that `replaces` names. Slack's failures come back as the result.
 * Posting only once is up to the caller, who knows what makes two alerts the same.
 */
export async function sendAlert(
  platform: { env: Readonly<Record<string, string | undefined>>; withholdsEffects?: boolean },
  config: Partial<SlackConfig> | undefined,
  { title, lines = [], code, links = [] }: Alert,
  { replaces, ...patience }: Patience & { replaces?: MessageRef } = {},
): Promise<AlertResult> {
  if (!isSlackConfigured(platform.env, config)) return { status: "skipped", detail: SLACK_NOT_CONFIGURED };
  if (platform.withholdsEffects) return { status: "would", detail: `would post to Slack: ${title}` };
  const content = message(title, [
    [bold(title), ...lines.map((line) => plain(line, 1000))],
    code ? [preformatted(code, 2500)] : [],
    links.map(({ url, label }) => link(url, label)),
  ]);
  try {
    const slack = connectSlack(platform.env, config, patience);
    if (replaces && slack.isBot) {
      await slack.update(replaces, content);
      return { status: "updated", detail: `updated in ${slack.destination}`, ref: replaces };
    }
    return { status: "posted", detail: `posted to ${slack.destination}`, ref: await slack.post(content) };
  } catch (error) {
    if (!(error instanceof ServiceError)) throw error;
    return {
      status: error.isInDoubt && !replaces ? "in-doubt" : "failed",
      detail: error.message,
      ref: replaces,
    };
  }
}
