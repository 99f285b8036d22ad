import * as z from "zod";
import { parsedText } from "../values.ts";

export const SLACK_MEMBER_ID = /^[UW][A-Z0-9]{8,}$/;
export const SLACK_GROUP_ID = /^S[A-Z0-9]{8,}$/;
const CHANNEL_ID = /^[CG](?=.*\d)[A-Z0-9]{8,}$/;

/** `#name` or a channel's id, from either or from the link that Slack copies. */
export function parseChannel(text: string): string | undefined {
  const id = /^https:\/\/[\w.-]+\.slack\.com\/archives\/(\w+)/.exec(text)?.[1] ?? text;
  if (CHANNEL_ID.test(id)) return id;
  const name = text.replace(/^#\s*/, "").toLowerCase();
  return /^[\p{L}\p{N}_.-]{1,80}$/u.test(name) ? `#${name}` : undefined;
}

/** A member's id, a user group's id or a channel, also as written inside a Slack message. */
export function parseAddress(text: string): string | undefined {
  const id = text.replace(/^<(?:@|#|!subteam\^)(\w+)(?:\|[^>]*)?>$/, "$1").replace(/^@/, "");
  if (CHANNEL_ID.test(id)) return id;
  if (/\d/.test(id) && (SLACK_MEMBER_ID.test(id) || SLACK_GROUP_ID.test(id))) return id;
  return text.startsWith("#") ? parseChannel(text) : undefined;
}

const QUOTE_IT = 'Write it in quotes, such as "#data": YAML takes a bare # for the start of a comment.';

const channel = parsedText(parseChannel, (text) =>
  text === "null"
    ? `is empty. ${QUOTE_IT}`
    : `"${text}" is not a channel. Write a name such as "#data", or an id such as C0123ABCDEF.`,
);

const address = parsedText(parseAddress, (text) =>
  text === "null"
    ? `is empty. ${QUOTE_IT}`
    : `"${text}" can't be notified. Write a member id (U0123ABCDEF), a user group id (S0123ABCDEF) or a channel ("#finance").`,
);

export const slackSchema = z.strictObject({
  channel: channel
    .optional()
    .describe(
      "Where the bot posts, with $SLACK_BOT_TOKEN. A webhook ($SLACK_WEBHOOK_URL) has its own channel.",
    ),
  owners: z
    .record(z.string(), address)
    .prefault({})
    .describe("Maps an owner's name or email in dbt to a Slack member id, user group id or channel."),
});

export type SlackConfig = z.output<typeof slackSchema>;
