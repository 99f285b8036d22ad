// The job's body when it is started for a task, and not for a step of a run.
import * as z from "zod";
import { parseInput } from "../config/problems.ts";
import type { JobProcess } from "../ports/compute.ts";
import type { Platform } from "../ports/platform.ts";
import { TASK_ID } from "../tasks/events.ts";

const requestSchema = z.object({ task: z.enum(["manual-dbt", "drift"]), id: z.string().regex(TASK_ID) });

export async function runTask(platform: Platform, request: unknown, job: JobProcess): Promise<void> {
  const { task, id } = parseInput("The job's request", requestSchema, request);
  if (task === "drift")
    await (await import("../features/drift/scheduled.ts")).compileForCheck(platform, id, job);
  else await (await import("../features/manual-dbt/job.ts")).runManualDbt(platform, id, job);
}
