// Checks gates and late sources in the job, for a warehouse that no function can query.
import type { Step } from "../runner/step.ts";
import { checkWaits, waitsDueInJob } from "../runs/wait-checks.ts";

export const step: Step = {
  async run(context) {
    const due = (await waitsDueInJob(context, 0)) ?? [];
    await checkWaits(context, due);
    return { status: "succeeded", detail: `Checked ${due.map(({ name }) => name).join(", ") || "nothing"}` };
  },
};
