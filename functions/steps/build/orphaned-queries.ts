// A dbt that is killed, or that stops waiting for a query, leaves the query running, and it could commit later.
import { classifyFailure } from "../../dbt/failure-class.ts";
import { type Invocation, isGoodStatus } from "../../dbt/ledger.ts";
import { messageOf, UsageError } from "../../lib/errors.ts";
import { count } from "../../lib/text.ts";
import type { RunContext } from "../../runs/context.ts";

const CHECKS = 20;
const PAUSE_MS = 3000;

export function mayHaveLeftQueries({ ended_at, fault, nodes }: Invocation): boolean {
  return (
    ended_at === null ||
    fault?.killed === true ||
    Object.values(nodes).some(
      ({ status, message = "" }) =>
        status === "started" || (status === "error" && classifyFailure(message).class === "transient"),
    )
  );
}

/** Whether none is left. Cancelling only asks, and a query can still commit until it has ended. */
export async function stopQueries(context: RunContext, invocation: Invocation): Promise<boolean> {
  const { dbt_invocation_id, intended, nodes, started_at, ended_at } = invocation;
  if (!dbt_invocation_id) return true;
  const unfinished = {
    nodes: intended.filter((id) => !isGoodStatus(nodes[id]?.status ?? "")),
    fromMs: Date.parse(started_at),
    toMs: ended_at === null ? context.clock.nowMs() : Date.parse(ended_at),
  };
  let problem = "they were cancelled, but have not ended";
  try {
    const { runningQueries } = await context.warehouse();
    for (let check = 0; check < CHECKS; check++) {
      const running = await runningQueries?.cancel(dbt_invocation_id, unfinished);
      if (!running) return true;
      const message = `Cancelled ${count(running, "query", "queries")} that dbt left running`;
      if (check === 0) context.log({ severity: "INFO", message });
      await context.clock.sleep(PAUSE_MS);
    }
  } catch (error) {
    // sunup can't read this target's settings.
    if (error instanceof UsageError) return true;
    problem = messageOf(error);
  }
  context.log({ severity: "WARNING", message: `Queries that dbt left may still be running: ${problem}` });
  return false;
}
