import type { AwsCostsConfig } from "../config/steps/aws-costs.ts";
import { count, listSome } from "../lib/text.ts";
import type { Step } from "../runner/step.ts";
import { readPlan } from "../runs/build-state.ts";
import { dedupeOrHold } from "./shared/aws-costs.ts";
import { skipWithoutCatalog } from "./shared/needs-catalog.ts";

export const step: Step = {
  async skip(context) {
    if (!context.config.aws_costs) return "aws_costs is not configured";
    const warehouse = await context.warehouse().catch(() => undefined);
    if (warehouse?.inJob?.hasCatalog) return "Only the job can reach the warehouse, so each build does this";
    return skipWithoutCatalog(context);
  },
  async run(context) {
    const { run, services, config } = context;
    const plan = run.plan ? await readPlan(services.store, run, run.plan.attempt) : undefined;
    const { summary, refusals, warnings, removedRows } = await dedupeOrHold(
      context,
      config.aws_costs as AwsCostsConfig,
      plan,
    );
    const refused =
      refusals.length > 0 ? [`Refused ${count(refusals.length, "period")}. ${listSome(refusals)}`] : [];
    return {
      status: refusals.length > 0 ? "failed" : warnings.length > 0 ? "warning" : "succeeded",
      detail: [summary, ...refused, ...warnings].join(" "),
      data: { rows_removed: removedRows },
    };
  },
};
