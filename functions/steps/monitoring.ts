// Builds the nodes that the plan set aside, so that none of them can hold up the data.
import { join } from "node:path";
import { classifyFailure } from "../dbt/failure-class.ts";
import { Graph } from "../dbt/graph.ts";
import { isGoodStatus } from "../dbt/ledger.ts";
import { countedNodes } from "../dbt/plan.ts";
import { faultError } from "../dbt/process/planning.ts";
import { exactSet, readRunResults, writeStateDir } from "../dbt/run-results.ts";
import { count, formatNumber, listSome, shorten } from "../lib/text.ts";
import type { Step, StepContext, StepResult } from "../runner/step.ts";
import { requireBuildState } from "../runs/build-state.ts";
import { closedSources } from "../runs/waits.ts";
import { alreadyAppended, noteAppended } from "./shared/monitoring-appends.ts";

export const step: Step = {
  skip: ({ config }) => (config.monitoring ? undefined : "monitoring is not configured"),
  async run(context) {
    const { plan } = await requireBuildState(context.services.store, context.run);
    const graph = new Graph(plan.graph);
    const held = graph.withBlocked(
      closedSources(context.run).flatMap((name) => plan.holds[name]?.named ?? []),
    );
    const ids = (plan.monitoring ?? []).filter((id) => !held.has(id));
    const counted = countedNodes(plan, ids);
    if (counted.length > 0) return build(context, graph, ids, counted);
    return plan.monitoring?.length
      ? { status: "skipped", detail: "Its nodes need a late source that did not arrive" }
      : { status: "warning", detail: "monitoring selects nothing that the main build can do without." };
  },
};

function build(context: StepContext, graph: Graph, ids: string[], counted: string[]): Promise<StepResult> {
  const { retry } = context.config;
  return context.withDbt(async (dbt) => {
    const appended = await alreadyAppended(context, graph.nodes, ids);
    // dbt runs a unit test only together with its model, which it had to pass.
    const unitTests = appended
      .flatMap((id) => graph.childrenOf(id))
      .filter((id) => graph.typeOf(id) === "unit_test");
    const statuses = new Map([...appended, ...unitTests].map((id) => [id, "success"]));
    const due = ids.filter((id) => !statuses.has(id));
    if (counted.every((id) => statuses.has(id)))
      return { status: "succeeded", detail: "Its rows were already added" };
    const stateDir = await writeStateDir(join(dbt.workDir, "state"), exactSet(due));
    const outcome = await dbt.run({ kind: "build", stateDir }, ({ name, node, data }) => {
      if (name === "NodeFinished" && node) statuses.set(node, data.run_result?.status ?? "error");
    });
    await noteAppended(context, statuses);
    await dbt.keep(outcome, "run_results.json");
    if (outcome.fault) throw faultError(outcome, retry);

    const built = counted.filter((id) => isGoodStatus(statuses.get(id) ?? "")).length;
    const total = `${formatNumber(built)} of ${count(counted.length, "node")} done`;
    const data = { intended: counted.length, built };
    if (built === counted.length && outcome.code === 0) return { status: "succeeded", detail: total, data };

    const rows = (await readRunResults(outcome.targetPath))?.results ?? [];
    const failed = rows.filter(({ status }) => !isGoodStatus(status) && status !== "skipped");
    const causes = failed.map(
      ({ unique_id, message }) =>
        `${graph.nameOf(unique_id)} (${shorten((message ?? "").replace(/\s+/g, " "), 300)})`,
    );
    const detail = failed.length > 0 ? `${total}; failed: ${listSome(causes)}` : `${total}. See dbt's log.`;
    const mayPass =
      failed.length > 0 &&
      failed.every(({ message }) => classifyFailure(message ?? "", retry).class === "transient");
    if (mayPass) throw new Error(detail);
    return { status: "failed", detail, data };
  });
}
