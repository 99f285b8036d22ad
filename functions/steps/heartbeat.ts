// Says that the night has begun, also when nothing is late. Silence then always means that something is wrong.
import { listSome } from "../text.ts";
import type { Step } from "./step.ts";

export const step: Step = {
  async run({ run }) {
    const late = run.waits
      .filter(({ kind, state }) => kind === "source" && state === "waiting")
      .map(({ name }) => name);
    const outlook =
      late.length > 0 ? `Building all that doesn't need ${listSome(late)}.` : "Nothing is late.";
    return {
      status: "succeeded",
      detail: `The run for ${run.run_date} is under way. ${outlook}`,
      data: { late },
    };
  },
};
