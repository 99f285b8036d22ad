import { headline, summaryLines } from "../runs/notices.ts";
import { viewRun } from "../runs/view.ts";
import type { Step } from "./step.ts";

export const step: Step = {
  async run(context) {
    const view = await viewRun(context, { asIfEnded: true });
    const detail = [headline(view), ...summaryLines(view, context.clock.nowMs())].join("\n");
    return { status: "succeeded", detail, data: { path: view.path, nodes: view.nodes } };
  },
};
