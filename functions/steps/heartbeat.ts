// Says that the night has begun, also when nothing is late. Silence then always means that something is wrong.

import { announce, noticeResult } from "../notify/announce.ts";
import { message, plain } from "../notify/slack/blocks.ts";
import { isSlackConfigured, SLACK_NOT_CONFIGURED } from "../notify/slack/client.ts";
import { heartbeatMessage } from "../notify/slack/messages.ts";
import { rootOf } from "../notify/slack/posts.ts";
import { masked, redrawHeartbeat } from "../notify/slack/redraw.ts";
import type { Step } from "../runner/step.ts";
import { latenessLine, lateSources, runLabel } from "../status/notices.ts";
import { viewWithForecast } from "../status/with-forecast.ts";

export const step: Step = {
  async run(context) {
    const { run, services, config } = context;
    const text = `The run for ${run.run_date} is under way. ${latenessLine(run.waits)}`;
    const data = { late: lateSources(run.waits) };
    if (!isSlackConfigured(services.env, config.slack))
      return noticeResult(`${text}\n${SLACK_NOT_CONFIGURED}.`, data, []);

    // A rerun mends the heartbeat of a run that already has its data.
    const view = masked(
      context,
      await viewWithForecast(context, { asIfEnded: run.request.step !== undefined }),
    );
    const resumed = `The ${runLabel(view)} goes on. ${run.steps.start?.detail}.`;
    const content = rootOf(run) ? message(resumed, [[plain(resumed)]]) : heartbeatMessage(view);
    const notRedrawn = await redrawHeartbeat(context, view);
    const notPosted = await announce(context, {
      kind: "heartbeat",
      id: String(run.attempt),
      content,
      broadcast: false,
    });
    return noticeResult(text, data, [notPosted, notRedrawn]);
  },
};
