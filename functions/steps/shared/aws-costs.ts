// Keeps a run from building on a cost report in which a period counts twice.
import { runsStep } from "../../config/job-settings.ts";
import type { AwsCostsConfig } from "../../config/steps/aws-costs.ts";
import { Graph } from "../../dbt/graph.ts";
import type { Plan } from "../../dbt/plan.ts";
import { reportNodesOf } from "../../dbt/references/cost-report.ts";
import { prepareDedupe } from "../../features/aws-costs/dedupe.ts";
import type { DedupePlan } from "../../features/aws-costs/deliveries.ts";
import { messageOf } from "../../lib/errors.ts";
import { count, listSome } from "../../lib/text.ts";
import type { StepContext } from "../../runner/step.ts";
import { rebuildBelow, recordCaveats } from "../../runs/caveats/record.ts";
import { OwnershipLostError } from "../../runs/update.ts";
import { closedSources } from "../../runs/waits.ts";
import { skipWithoutCatalog } from "./needs-catalog.ts";

const STEP = "dedupe-aws-costs";

export interface DedupeOutcome extends DedupePlan {
  removedRows: number;
  /** One sentence on what was removed. */
  summary: string;
}

async function removeSuperseded(context: StepContext, config: AwsCostsConfig): Promise<DedupeOutcome> {
  const removes = runsStep(context.job, STEP);
  const pause =
    removes && context.run.mode === "prod" ? () => context.clock.sleep(config.settle_time.ms) : undefined;
  const { apply, ...plan } = await prepareDedupe(await context.warehouse(), config, pause);
  const { remove, periods } = plan;
  const outcome = {
    ...plan,
    removedRows: 0,
    summary: `Nothing to remove from ${config.table}, in ${count(periods, "billing period")}.`,
  };
  if (remove.length === 0) return outcome;

  const describe = (rows: number): string =>
    `${count(rows, "row")} of ${count(remove.length, "delivery", "deliveries")} from ${config.table}`;
  const superseded = describe(remove.reduce((sum, { rows }) => sum + rows, 0));
  if (!removes)
    return {
      ...outcome,
      doubled: [`${STEP}, which this job does not run, has yet to remove ${superseded}.`, ...plan.doubled],
    };
  const isDone = await context.effect(`remove ${superseded}`, async () => {
    outcome.removedRows = await apply();
  });
  return {
    ...outcome,
    summary: isDone ? `Removed ${describe(outcome.removedRows)}.` : `Would remove ${superseded}.`,
  };
}

/** Removes what is superseded if the job runs the step, and records a caveat for what is left, or for a failure. */
export async function dedupeOrHold(
  context: StepContext,
  config: AwsCostsConfig,
  plan: Plan | undefined,
): Promise<DedupeOutcome> {
  const nodes = reportNodesOf(plan?.graph ?? {});
  // A late source holds its models anyway, and the report is checked again before they are built.
  const awaited = new Set(closedSources(context.run).flatMap((name) => plan?.holds[name]?.named ?? []));
  const record = (reasons: string[]): Promise<void> =>
    recordCaveats(
      context,
      "aws-costs",
      (reasons.length > 0 ? nodes.filter((id) => !awaited.has(id)) : []).map((unique_id) => ({
        kind: "possible-duplicates",
        unique_id,
        message: `${config.table} may count costs twice. ${listSome(reasons, 3)}`,
        holds: true,
      })),
    );
  const outcome = await removeSuperseded(context, config).catch(async (error: unknown) => {
    await record([`It could not be de-duplicated: ${messageOf(error)}`]);
    throw error;
  });
  // What the run has built so far has the old delivery, or both.
  if (outcome.removedRows > 0 && context.run.request.step === undefined) await rebuildBelow(context, nodes);
  await record(outcome.doubled);
  return outcome;
}

/** Before and after dbt builds `ids`, since a delivery can land at any time. A failure becomes a caveat. */
export async function checkAwsCosts(context: StepContext, plan: Plan, ids = plan.planned): Promise<void> {
  const config = context.config.aws_costs;
  if (!config || context.run.mode !== "prod" || context.signal.aborted) return;
  const below = new Graph(plan.graph).withDescendants(reportNodesOf(plan.graph));
  if (!ids.some((id) => below.has(id)) || (await skipWithoutCatalog(context))) return;
  try {
    const { removedRows, summary } = await dedupeOrHold(context, config, plan);
    if (removedRows > 0) context.log({ severity: "INFO", message: summary });
  } catch (error) {
    if (error instanceof OwnershipLostError) throw error;
    context.log({
      severity: "WARNING",
      message: `${config.table} was not de-duplicated: ${messageOf(error)}`,
    });
  }
}

/** A job without the step checks when it plans, so that running it again lifts a caveat that held all its models. */
export async function checkAwsCostsWithoutStep(context: StepContext, plan: Plan): Promise<void> {
  if (!runsStep(context.job, STEP)) await checkAwsCosts(context, plan);
}
