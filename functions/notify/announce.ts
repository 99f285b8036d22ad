// How the heartbeat, the alert and the summary reach Slack: once each, in one thread, and never by throwing.

import { ServiceError } from "../integrations/service-error.ts";
import { messageOf } from "../lib/errors.ts";
import { EffectNotAppliedError } from "../runner/effects.ts";
import type { StepContext, StepResult } from "../runner/step.ts";
import { OwnershipLostError } from "../runs/update.ts";
import type { SlackMessage } from "./slack/blocks.ts";
import { connectSlack, isSlackConfigured } from "./slack/client.ts";
import { POST_PREFIX, type Post, rootOf } from "./slack/posts.ts";

const IN_DOUBT = "The message may have arrived, so it is not posted again.";

export interface Announcement extends Pick<Post, "kind" | "channel" | "subjects" | "blocks"> {
  /** The same id is never posted twice in a run. */
  id: string;
  content: SlackMessage;
  /** Whether a reply in the thread also shows in the channel. */
  broadcast: boolean;
}

export interface NoticeProblem {
  status: "failed" | "warning";
  detail: string;
}

/** Proves a bot's token in place of a post. A webhook can be proved only by calling it. */
async function rehearse({
  services,
  config,
  signal,
  simulatedResult,
}: StepContext): Promise<NoticeProblem | undefined> {
  if (await simulatedResult({ name: "slack", external: true })) return undefined;
  const { env } = services;
  if (!env.SLACK_BOT_TOKEN?.trim() && !env.SLACK_WEBHOOK_URL?.trim()) {
    return { status: "warning", detail: "Slack was not checked: $SLACK_BOT_TOKEN is not set." };
  }
  const slack = connectSlack(env, config.slack, { signal });
  if (slack.isBot) await slack.check();
  return undefined;
}

async function post(
  context: StepContext,
  { id: _id, content, broadcast, ...kept }: Announcement,
): Promise<Post> {
  const { services, config, signal, run } = context;
  const thread = kept.channel ? undefined : rootOf(run)?.ref;
  try {
    const slack = connectSlack(services.env, config.slack, { signal });
    const ref = await slack.post(content, { thread, broadcast, channel: kept.channel });
    return { ...kept, ref, isRoot: ref && !thread && !kept.channel };
  } catch (error) {
    const cause = `${kept.channel ? `${kept.channel}: ` : ""}${messageOf(error)}`;
    throw error instanceof ServiceError && !error.isInDoubt
      ? new EffectNotAppliedError(cause)
      : new Error(`${cause} ${IN_DOUBT}`);
  }
}

/** Posts it where Slack is configured, and gives what went wrong, if anything. */
export async function announce(
  context: StepContext,
  announcement: Announcement,
): Promise<NoticeProblem | undefined> {
  const { services, config } = context;
  if (!isSlackConfigured(services.env, config.slack)) return undefined;
  const { id, kind, channel = config.slack?.channel } = announcement;
  const what = `post the ${kind} to ${channel ? `${channel} in ` : ""}Slack`;
  try {
    const { state } = await context.once(`${POST_PREFIX}${kind}/${id}`, what, () =>
      post(context, announcement),
    );
    if (state === "withheld") return await rehearse(context);
    return state === "in-doubt"
      ? { status: "warning", detail: `An earlier call to Slack went unanswered. ${IN_DOUBT}` }
      : undefined;
  } catch (error) {
    if (error instanceof OwnershipLostError) throw error;
    return { status: "failed", detail: messageOf(error) };
  }
}

/** A notice's text is kept whatever Slack did with it. A text among `problems` is only a warning. */
export function noticeResult(
  text: string,
  data: StepResult["data"],
  problems: (NoticeProblem | string | undefined)[],
): StepResult {
  const found = problems.flatMap((problem): NoticeProblem[] =>
    typeof problem === "string" ? [{ status: "warning", detail: problem }] : problem ? [problem] : [],
  );
  const status =
    found.find((problem) => problem.status === "failed")?.status ?? found[0]?.status ?? "succeeded";
  return { status, detail: [...new Set(found.map(({ detail }) => detail)), text].join("\n"), data };
}
