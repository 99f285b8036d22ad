import { announce, noticeResult } from "../notify/announce.ts";
import { digest, unsentAlerts } from "../notify/slack/alerts.ts";
import { alertMessage } from "../notify/slack/messages.ts";
import { openAlerts, postsOf } from "../notify/slack/posts.ts";
import { masked } from "../notify/slack/redraw.ts";
import type { Step } from "../runner/step.ts";
import { alertLines } from "../status/notices.ts";
import { viewRun } from "../status/view.ts";

export const step: Step = {
  async run(context) {
    const { run, config, services } = context;
    const view = masked(context, await viewRun(context, { asIfEnded: run.halt !== null }));
    const owners = config.slack?.owners;
    const botChannel = services.env.SLACK_BOT_TOKEN?.trim() ? config.slack?.channel : undefined;
    // After a recovery, the same failure is news again.
    const recoveries = postsOf(run).filter(({ isRecovered }) => isRecovered).length;
    const problems = [];
    for (const { channel, failures, subjects } of unsentAlerts(view, openAlerts(run), owners, botChannel)) {
      const content = alertMessage(view, failures, owners);
      const id = digest(String(recoveries), channel ?? "", ...subjects);
      const alert = { id, channel, subjects, content, blocks: botChannel ? content.blocks : undefined };
      problems.push(await announce(context, { ...alert, kind: "alert", broadcast: true }));
    }
    const failed = view.failures.filter(({ final }) => final).map(({ unique_id }) => unique_id);
    return noticeResult(alertLines(view).join("\n"), { failed: failed.slice(0, 100) }, problems);
  },
};
