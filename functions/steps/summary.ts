import { reportLine, reportUrl } from "../features/reports/link.ts";
import { announce, noticeResult } from "../notify/announce.ts";
import { notifiersFor } from "../notify/channels.ts";
import { openAlerts, postsOf } from "../notify/posts.ts";
import { masked, summaryNotice } from "../notify/run-notices.ts";
import { unsentAlerts } from "../notify/unsent-alerts.ts";
import { resolveAlerts, updateHeartbeat } from "../notify/update-posts.ts";
import type { Step } from "../runner/step.ts";
import { hasData } from "../runs/record.ts";
import { headline, summaryLines } from "../status/notices.ts";
import { commandFor } from "../status/view.ts";
import { viewWithForecast } from "../status/with-forecast.ts";

export const step: Step = {
  async run(context) {
    const { run, clock } = context;
    const view = masked(context, await viewWithForecast(context, { asIfEnded: true }));
    const sentence = headline(view);
    const isBuilt = hasData(view.status);
    const report = await reportLine(context);
    const notifiers = notifiersFor(context);
    const posts = notifiers.map((notifier) => {
      const alerts = openAlerts(run, notifier);
      const unsent = unsentAlerts(view, alerts, notifier).find(({ channel }) => !channel);
      const notice = summaryNotice(view, {
        nowMs: clock.nowMs(),
        hasRecovered: isBuilt && alerts.length > 0,
        unreported: isBuilt ? undefined : unsent?.failures,
        report,
        reportUrl: report && reportUrl(context),
        rerunCommand: (name) => commandFor(context, `rerun ${name}`),
      });
      const id = `${run.attempt}-${view.status}`;
      const broadcast =
        postsOf(run, notifier).findLast(({ kind }) => kind === "summary")?.subjects?.[0] !== sentence;
      return announce(context, notifier, { kind: "summary", id, notice, subjects: [sentence], broadcast });
    });
    const notPosted = await Promise.all(posts);
    const notEdited = await Promise.all([
      updateHeartbeat(context, view),
      ...(isBuilt ? notifiers.map((notifier) => resolveAlerts(context, notifier, view)) : []),
    ]);
    const text = [sentence, ...summaryLines(view, clock.nowMs()), ...(report ? [report] : [])].join("\n");
    return noticeResult(text, { path: view.path, nodes: view.nodes }, [...notPosted, ...notEdited]);
  },
};
