import type { AwsCostsConfig } from "../config/steps/aws-costs.ts";
import { prepareDedupe } from "../features/aws-costs/dedupe.ts";
import { count, listSome } from "../lib/text.ts";
import type { Step } from "../runner/step.ts";

export const step: Step = {
  skip: ({ config }) => (config.aws_costs ? undefined : "aws_costs is not configured"),
  async run(context) {
    const config = context.config.aws_costs as AwsCostsConfig;
    const { periods, remove, refusals, warnings, apply } = await prepareDedupe(
      await context.warehouse(),
      config,
    );
    const describe = (rows: number): string =>
      `${count(rows, "row")} of ${count(remove.length, "delivery", "deliveries")} from ${config.table}`;
    const supersededRows = remove.reduce((sum, { rows }) => sum + rows, 0);

    let removedRows = 0;
    let outcome = `Nothing to remove from ${config.table}, in ${count(periods, "billing period")}.`;
    if (remove.length > 0) {
      const isDone = await context.effect(`remove ${describe(supersededRows)}`, async () => {
        removedRows = await apply();
      });
      outcome = isDone ? `Removed ${describe(removedRows)}.` : `Would remove ${describe(supersededRows)}.`;
    }
    const refused =
      refusals.length > 0 ? [`Refused ${count(refusals.length, "period")}. ${listSome(refusals)}`] : [];
    return {
      status: refusals.length > 0 ? "failed" : warnings.length > 0 ? "warning" : "succeeded",
      detail: [outcome, ...refused, ...warnings].join(" "),
      data: { rows_removed: removedRows },
    };
  },
};
