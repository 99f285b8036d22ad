import { announce, noticeResult } from "../notify/announce.ts";
import { notifiersFor } from "../notify/channels.ts";
import { openAlerts, postsOf } from "../notify/posts.ts";
import { alertNotice, masked } from "../notify/run-notices.ts";
import { digest, unsentAlerts } from "../notify/unsent-alerts.ts";
import type { Step } from "../runner/step.ts";
import { alertLines } from "../status/notices.ts";
import { viewRun } from "../status/view.ts";

export const step: Step = {
  async run(context) {
    const { run } = context;
    const view = masked(context, await viewRun(context, { asIfEnded: run.halt !== null }));
    const alerts = notifiersFor(context).map(async (notifier) => {
      // After a recovery, the same failure is reported again.
      const recoveries = postsOf(run, notifier).filter(({ isRecovered }) => isRecovered).length;
      const problems = [];
      for (const { failures, ...alert } of unsentAlerts(view, openAlerts(run, notifier), notifier)) {
        const id = digest(String(recoveries), alert.channel ?? "", ...alert.subjects);
        const notice = alertNotice(view, failures);
        problems.push(
          await announce(context, notifier, { ...alert, id, notice, kind: "alert", broadcast: true }),
        );
      }
      return problems;
    });
    const problems = (await Promise.all(alerts)).flat();
    const failed = view.failures.filter(({ final }) => final).map(({ unique_id }) => unique_id);
    return noticeResult(alertLines(view).join("\n"), { failed: failed.slice(0, 100) }, problems);
  },
};
