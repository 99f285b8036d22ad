// Slack's Web API and one incoming webhook, with the limits that make the real one refuse a message.
import * as z from "zod";
import { type ServiceRequest, type StandIn, type StandInReply, serveStandIn } from "./service.ts";

export const SLACK_TOKEN = "xoxb-stand-in-token";
const WEBHOOK_PATH = "/services/T0001/B0001/stand-in-secret";
const CHANNELS: Record<string, string> = { "#data": "C0000000001", "#finance": "C0000000002" };

export interface ReceivedMessage {
  /** Its name, such as `#data`. */
  channel: string;
  ts: string;
  threadTs?: string;
  isBroadcast: boolean;
  /** The notification. */
  text: string;
  /** What the channel shows: the blocks' text, a line apart. */
  shown: string;
  /** Whom it notifies: ids, and `channel`, `here` or `everyone`. */
  mentions: string[];
  edits: number;
}

export interface SlackStandIn extends StandIn {
  messages: ReceivedMessage[];
  /** The variables that lead sunup here as a bot. The channels are #data and #finance. */
  botEnv: Record<string, string>;
  webhookEnv: Record<string, string>;
}

const textObject = (max: number) =>
  z.object({
    type: z.enum(["mrkdwn", "plain_text"]),
    text: z.string().min(1).max(max),
    verbatim: z.boolean().optional(),
  });

const blocksSchema = z.array(z.strictObject({ type: z.literal("section"), text: textObject(3000) })).max(50);

const bodySchema = z.object({
  channel: z.string().optional(),
  ts: z.string().optional(),
  thread_ts: z.string().optional(),
  reply_broadcast: z.boolean().optional(),
  text: z.string().default(""),
  blocks: z.unknown().default([]),
});
type Body = z.output<typeof bodySchema>;

/** The content, or Slack's word for what is wrong with it. */
function render({ text, ...body }: Body): Pick<ReceivedMessage, "text" | "shown" | "mentions"> | string {
  const blocks = blocksSchema.safeParse(body.blocks).data?.map((block) => block.text);
  if (!blocks) return "invalid_blocks";
  if (!text && blocks.length === 0) return "no_text";
  if (text.length > 4000) return "msg_too_long";
  if (Buffer.byteLength(JSON.stringify(body.blocks)) > 12_000) return "msg_blocks_too_long";
  const shown = blocks.map((block) => block.text).join("\n") || text;
  const parsed = blocks
    .filter(({ type, verbatim }) => type === "mrkdwn" && !verbatim)
    .map((block) => block.text);
  const found = [
    ...`${text}\n${shown}`.matchAll(/<(?:@|!subteam\^|!)(\w+)[^>]*>/g),
    ...parsed.join("\n").matchAll(/@(channel|here|everyone)\b/g),
  ];
  return { text, shown, mentions: [...new Set(found.map((match) => match[1] ?? ""))] };
}

export async function startSlack(): Promise<SlackStandIn> {
  const messages: ReceivedMessage[] = [];
  const nextTs = (): string => `1700000000.${String(messages.length + 1).padStart(4, "0")}00`;
  const refuse = (error: string): StandInReply => ({ body: { ok: false, error } });
  const method =
    (handle: (body: Body) => StandInReply) =>
    ({ headers, json }: ServiceRequest): StandInReply => {
      if (!headers.authorization) return refuse("not_authed");
      if (headers.authorization !== `Bearer ${SLACK_TOKEN}`) return refuse("invalid_auth");
      const body = bodySchema.safeParse(json).data;
      return body && headers["content-type"]?.startsWith("application/json")
        ? handle(body)
        : refuse("invalid_arguments");
    };

  function post(body: Body): StandInReply {
    const [channel, id] = Object.entries(CHANNELS).find((names) => names.includes(body.channel ?? "")) ?? [];
    if (!channel) return refuse("channel_not_found");
    const content = render(body);
    if (typeof content === "string") return refuse(content);
    const isParent = (other: ReceivedMessage): boolean =>
      other.ts === body.thread_ts && other.channel === channel && !other.threadTs;
    if (body.thread_ts && !messages.some(isParent)) return refuse("thread_not_found");
    const ts = nextTs();
    messages.push({
      ...content,
      channel,
      ts,
      threadTs: body.thread_ts,
      isBroadcast: body.reply_broadcast ?? false,
      edits: 0,
    });
    return { body: { ok: true, channel: id, ts } };
  }

  function update(body: Body): StandInReply {
    if (!Object.values(CHANNELS).includes(body.channel ?? "")) return refuse("channel_not_found");
    const found = messages.find(({ ts, channel }) => ts === body.ts && CHANNELS[channel] === body.channel);
    if (!found) return refuse("message_not_found");
    const content = render(body);
    if (typeof content === "string") return refuse(content);
    Object.assign(found, content, { edits: found.edits + 1 });
    return { body: { ok: true, channel: body.channel, ts: found.ts } };
  }

  function hook({ json }: ServiceRequest, path?: string): StandInReply {
    if (path !== WEBHOOK_PATH) return { status: 404, body: "no_service" };
    const body = bodySchema.safeParse(json).data;
    const content = body ? render(body) : "invalid_payload";
    if (typeof content === "string") return { status: 400, body: content };
    messages.push({ ...content, channel: "#data", ts: nextTs(), isBroadcast: false, edits: 0 });
    return { body: "ok" };
  }

  const server = await serveStandIn([
    ["POST /api/chat.postMessage", method(post)],
    ["POST /api/chat.update", method(update)],
    ["POST /api/auth.test", method(() => ({ body: { ok: true, user: "sunup", team: "Shop" } }))],
    ["POST (/services/.*)", hook],
  ]);
  return {
    ...server,
    messages,
    botEnv: { SLACK_BOT_TOKEN: SLACK_TOKEN, SLACK_API_URL: `${server.endpoint}/api/` },
    webhookEnv: { SLACK_WEBHOOK_URL: server.endpoint + WEBHOOK_PATH },
  };
}
