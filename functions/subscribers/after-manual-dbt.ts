// Runs the downstream steps for a manual run that asked for them. The dbt job itself may start no workflow.
import { NIGHTLY } from "../config/jobs.ts";
import { MANUAL_DBT, type ManualTask, manualTasks } from "../features/manual-dbt/record.ts";
import type { EventRow } from "../ports/events.ts";
import type { Platform } from "../ports/platform.ts";
import { DOWNSTREAM } from "../runner/claims.ts";
import { findRun } from "../runs/job-state.ts";
import { runId } from "../runs/keys.ts";
import { hasData } from "../runs/record.ts";
import { requestFor } from "../runs/request.ts";
import { servicesFor } from "../runs/services.ts";

async function start(platform: Platform, task: ManualTask): Promise<ManualTask["downstream"]> {
  if (task.status !== "succeeded") return { status: "not-run", detail: "dbt did not succeed." };
  const night = await findRun(servicesFor(platform, "prod"), { job: NIGHTLY });
  if (!night) return { status: "not-run", detail: "They belong to a night, and none has run yet." };
  if (!hasData(night.status))
    return {
      status: "not-run",
      detail: `${runId(night)} is ${night.status}. They run when it has built its data.`,
    };
  // With the manual run's own time, a second delivery finds that the night has ended since, and does nothing.
  const origin = { by: task.by, publishedAt: task.ended_at ?? task.requested_at, fromScheduler: false };
  const execution = await platform.executions.start({ ...requestFor(night, origin), step: DOWNSTREAM });
  return { status: "started", detail: `They run as part of ${runId(night)}.`, execution };
}

export async function onEvent(platform: Platform, { step, metadata }: EventRow): Promise<void> {
  if (step !== MANUAL_DBT || !metadata.downstream) return;
  const tasks = manualTasks(platform);
  const task = await tasks.read(String(metadata.id));
  if (task?.downstream?.status !== "wanted") return;
  const downstream = await start(platform, task);
  await tasks.update(task.id, (current) =>
    current.downstream?.status === "wanted" ? { downstream } : undefined,
  );
}
