// dbt's output for the log viewer, a batch at a time. The viewer hands back the cursor that it was given.

import { type LogLine, readLog } from "../dbt/process/logs.ts";
import { MANUAL_DBT } from "../features/manual-dbt/record.ts";
import type { Store } from "../ports/store.ts";
import { invocationFolder } from "../runs/keys.ts";
import { TASK_ID } from "../tasks/events.ts";
import { taskFolder } from "../tasks/record.ts";
import { notFound, type RequestContext, requestedRun } from "./request-context.ts";

const CHUNKS_PER_BATCH = 8;

async function nextBatch(http: RequestContext, store: Store, folders: string[]): Promise<Response> {
  const wantsDebug = http.req.query("debug") === "true";
  // The last chunk read in each folder, in their order.
  const lastRead = (http.req.query("cursor") ?? "").split(",");
  const chunks: LogLine[][] = [];
  const batch = (more: boolean): Response =>
    http.json({ lines: chunks.flat(), cursor: lastRead.join(), more });
  for (const [index, folder] of folders.entries()) {
    for await (const { key, lines } of readLog(store, folder, folder + (lastRead[index] ?? ""))) {
      lastRead[index] = key.slice(folder.length);
      chunks.push(lines.filter(({ level }) => wantsDebug || level !== "debug"));
      if (chunks.length === CHUNKS_PER_BATCH) return batch(true);
    }
  }
  return batch(false);
}

export async function runLog(http: RequestContext): Promise<Response> {
  const { run, services } = await requestedRun(http);
  const folders = run.invocations.map(({ key }) => invocationFolder(run, key));
  return nextBatch(http, services.store, folders);
}

export function manualLog(http: RequestContext): Promise<Response> {
  const id = http.req.param("id") ?? "";
  if (!TASK_ID.test(id)) notFound("There is no such manual run.");
  return nextBatch(http, http.var.platform.store, [taskFolder({ name: MANUAL_DBT, id })]);
}
