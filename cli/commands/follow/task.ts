// Waits for a task that goes on after its command has replied.
import type { Command } from "commander";
import type { Task } from "../../../functions/tasks/record.ts";
import type { Pipeline } from "../pipeline/pipeline.ts";
import { type Cli, command } from "../shared/cli.ts";

export function taskCommand(program: Command, nameAndArguments: string, description: string): Command {
  return command(program, nameAndArguments, description)
    .option("--cloud", "ask the deployed pipeline")
    .option("--mode <mode>", "prod, or dry-run to change nothing");
}

/** Calls `look` until it gives something. */
export async function pollUntil<T>(pipeline: Pipeline, look: () => Promise<T | undefined>): Promise<T> {
  for (;;) {
    const found = await look();
    if (found !== undefined) return found;
    await pipeline.platform.clock.sleep(pipeline.isLocal ? 200 : 1000);
  }
}

/** Ctrl-C stops a task on this machine, and leaves one in the cloud running. */
export async function followTask<T extends Pick<Task, "status" | "handle">>(
  cli: Cli,
  pipeline: Pipeline,
  read: () => Promise<T | undefined>,
): Promise<T> {
  const { jobs } = pipeline.platform;
  let isInterrupted = false;
  const releaseSignals = pipeline.isLocal ? cli.onInterrupt(() => (isInterrupted = true)) : undefined;
  return pollUntil(pipeline, async () => {
    const task = await read();
    if (!task) throw new Error("The task's record is gone from the store.");
    if (isInterrupted && task.handle) await jobs.cancel(task.handle);
    // A job that is still closing would block the next command's checks.
    const isClosing =
      task.status !== "running" && task.handle && (await jobs.liveness(task.handle)) === "running";
    return task.status === "running" || isClosing ? undefined : task;
  }).finally(releaseSignals);
}
