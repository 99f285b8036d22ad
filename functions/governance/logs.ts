// dbt's output for the log viewer, a batch at a time. The viewer hands back the cursor that it was given.
import { readManualLog } from "../manual/record.ts";
import { invocationFolder } from "../runs/keys.ts";
import { type LogLine, readLog } from "../runs/logs.ts";
import { type Visit, visitedRun } from "./visit.ts";

const CHUNKS_PER_BATCH = 8;

export async function runLog(visit: Visit): Promise<Response> {
  const { run, services } = await visitedRun(visit);
  const wantsDebug = visit.req.query("debug") === "true";
  // The last chunk read of each invocation, in their order.
  const lastRead = (visit.req.query("cursor") ?? "").split(",");
  const chunks: LogLine[][] = [];
  const batch = (more: boolean): Response =>
    visit.json({ lines: chunks.flat(), cursor: lastRead.join(), more });
  for (const [index, invocation] of run.invocations.entries()) {
    const folder = invocationFolder(run, invocation.key);
    for await (const { key, lines } of readLog(services.store, folder, folder + (lastRead[index] ?? ""))) {
      lastRead[index] = key.slice(folder.length);
      chunks.push(lines.filter(({ level }) => wantsDebug || level !== "debug"));
      if (chunks.length === CHUNKS_PER_BATCH) return batch(true);
    }
  }
  return batch(false);
}

export async function manualLog(visit: Visit): Promise<Response> {
  return visit.json(
    await readManualLog(visit.var.platform, visit.req.param("id") ?? "", visit.req.query("cursor")),
  );
}
