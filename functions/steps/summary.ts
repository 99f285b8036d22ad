import { reportLine, reportUrl } from "../features/reports/link.ts";
import { announce, noticeResult } from "../notify/announce.ts";
import { unsentAlerts } from "../notify/slack/alerts.ts";
import { summaryMessage } from "../notify/slack/messages.ts";
import { openAlerts, postsOf } from "../notify/slack/posts.ts";
import { markRecovery, masked, redrawHeartbeat } from "../notify/slack/redraw.ts";
import type { Step } from "../runner/step.ts";
import { hasData } from "../runs/record.ts";
import { headline, summaryLines } from "../status/notices.ts";
import { commandFor } from "../status/view.ts";
import { viewWithForecast } from "../status/with-forecast.ts";

export const step: Step = {
  async run(context) {
    const { run, config, clock } = context;
    const view = masked(context, await viewWithForecast(context, { asIfEnded: true }));
    const sentence = headline(view);
    const alerts = openAlerts(run);
    const isReady = hasData(view.status);
    const owners = config.slack?.owners;
    const report = await reportLine(context);
    const content = summaryMessage(view, {
      nowMs: clock.nowMs(),
      hasRecovered: isReady && alerts.length > 0,
      unreported: isReady ? undefined : unsentAlerts(view, alerts, owners, undefined)[0]?.failures,
      owners,
      report,
      reportUrl: report && reportUrl(context),
      rerunCommand: (name) => commandFor(context, `rerun ${name}`),
    });
    const notPosted = await announce(context, {
      kind: "summary",
      id: `${run.attempt}-${view.status}`,
      content,
      subjects: [sentence],
      broadcast: postsOf(run).findLast(({ kind }) => kind === "summary")?.subjects?.[0] !== sentence,
    });
    const notEdited = await Promise.all([
      redrawHeartbeat(context, view),
      isReady ? markRecovery(context, view) : undefined,
    ]);
    const text = [sentence, ...summaryLines(view, clock.nowMs()), ...(report ? [report] : [])].join("\n");
    return noticeResult(text, { path: view.path, nodes: view.nodes }, [notPosted, ...notEdited]);
  },
};
