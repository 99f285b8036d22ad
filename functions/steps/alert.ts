import { alertLines } from "../runs/notices.ts";
import { viewRun } from "../runs/view.ts";
import type { Step } from "./step.ts";

export const step: Step = {
  async run(context) {
    const view = await viewRun(context);
    const failed = view.failures.filter(({ final }) => final).map(({ unique_id }) => unique_id);
    return {
      status: "succeeded",
      detail: alertLines(view).join("\n"),
      data: { failed: failed.slice(0, 100) },
    };
  },
};
