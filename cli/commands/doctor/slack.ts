import { connectSlack, isSlackConfigured } from "../../../functions/notify/slack/client.ts";
import type { Check } from "./check.ts";

export const slackCheck: Check = {
  name: "slack",
  fix: "Set $SLACK_BOT_TOKEN to a bot token with the scope chat:write, or $SLACK_WEBHOOK_URL to an incoming webhook.",
  async run({ project, platform: { env } }) {
    const { slack: config } = project.config;
    if (!isSlackConfigured(env, config)) {
      if (!env.SLACK_BOT_TOKEN) return undefined;
      return {
        status: "warning",
        detail: "$SLACK_BOT_TOKEN is set, but no channel is",
        fix: "Set slack.channel.",
      };
    }
    const slack = connectSlack(env, config);
    const found = await slack.check();
    return {
      status: "ok",
      detail: slack.isBot ? `${found}, which must be a member of ${slack.destination}` : found,
    };
  },
};
