// Says that the night has begun, also when nothing is late. Silence then always means that something is wrong.
import { isSlackConfigured, SLACK_NOT_CONFIGURED } from "../integrations/slack/client.ts";
import { message, plain } from "../integrations/slack/message.ts";
import { latenessLine, lateSources, runLabel } from "../runs/notices.ts";
import { heartbeatMessage } from "../runs/slack/messages.ts";
import { rootOf } from "../runs/slack/posts.ts";
import { masked, redrawHeartbeat } from "../runs/slack/redraw.ts";
import { viewRun } from "../runs/view.ts";
import { announce, noticeResult } from "./announce.ts";
import type { Step } from "./step.ts";

export const step: Step = {
  async run(context) {
    const { run, services, config } = context;
    const text = `The run for ${run.run_date} is under way. ${latenessLine(run.waits)}`;
    const data = { late: lateSources(run.waits) };
    if (!isSlackConfigured(services.env, config.slack))
      return noticeResult(`${text}\n${SLACK_NOT_CONFIGURED}.`, data, []);

    // A rerun mends the heartbeat of a run that already has its data.
    const view = masked(context, await viewRun(context, { asIfEnded: run.request.step !== undefined }));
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
