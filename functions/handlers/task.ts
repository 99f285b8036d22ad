// The job's body when it is started for a task, and not for a step of a run.
import * as z from "zod";
import { parseInput } from "../config/problems.ts";
import { TASK_NAMES, TASKS } from "../features/tasks.ts";
import type { JobProcess } from "../ports/compute.ts";
import type { Platform } from "../ports/platform.ts";
import { TASK_ID } from "../tasks/events.ts";

const requestSchema = z.object({ task: z.enum(TASK_NAMES), id: z.string().regex(TASK_ID) });

export async function runTask(platform: Platform, request: unknown, job: JobProcess): Promise<void> {
  const { task, id } = parseInput("The job's request", requestSchema, request);
  await (await TASKS[task]())(platform, id, job);
}
