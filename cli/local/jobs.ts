// What stands in for Cloud Run jobs: a child process, or for a simulation a plain call.
import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { execa } from "execa";
import { runJob } from "../../functions/handlers/calls.ts";
import type { Env } from "../../functions/lib/env.ts";
import { messageOf } from "../../functions/lib/errors.ts";
import { sendSignal } from "../../functions/lib/signals.ts";
import { systemClock } from "../../functions/ports/clock.ts";
import type { Jobs, Liveness } from "../../functions/ports/compute.ts";
import type { Log, LogEntry } from "../../functions/ports/log.ts";
import type { Platform } from "../../functions/ports/platform.ts";
import { ensureFolder } from "./file-store.ts";
import { packageFile } from "./package-files.ts";
import { identityOf, livenessOf, pidOf } from "./processes.ts";

export interface LocalJobs extends Jobs {
  /** Resolves, with whether it succeeded, when a job that was started here has ended. */
  finished(handle: string): Promise<boolean>;
}

/** What a job process needs to make its own platform. */
export interface JobSetting {
  configDir: string;
  suppressEffects: boolean;
  commandFlags: string[];
}

const KILL_AFTER_MS = 10_000;
const groupLiveness = (handle: string): Liveness => livenessOf(handle, { wholeGroup: true });

/** Stops a job's process, or what is left in its group, as Cloud Run would. A process that may be another's is left alone. */
async function stopGroup(handle: string): Promise<void> {
  if (livenessOf(handle) === "running") sendSignal(pidOf(handle), "SIGTERM");
  // With the job gone, what is left in its group is dbt, which needs SIGINT.
  else if (groupLiveness(handle) === "running") sendSignal(-pidOf(handle), "SIGINT");
  const killAtMs = systemClock.nowMs() + KILL_AFTER_MS;
  while (groupLiveness(handle) === "running") {
    if (systemClock.nowMs() >= killAtMs) sendSignal(-pidOf(handle), "SIGKILL");
    await systemClock.sleep(100);
  }
}

function entryOf(line: string): LogEntry {
  try {
    return { severity: "INFO", message: "", ...JSON.parse(line) };
  } catch {
    return { severity: "ERROR", message: line };
  }
}

/** A job runs while its marker file is there and anything lives in its process's group. */
export function childProcessJobs(root: string, setting: JobSetting, env: Env, log: Log): LocalJobs {
  const started = new Map<string, Promise<boolean>>();
  const markers = join(root, ".jobs");
  const markerOf = (handle: string): string => join(markers, encodeURIComponent(handle));
  const liveness = (handle: string): Liveness =>
    existsSync(markerOf(handle)) ? groupLiveness(handle) : "ended";

  async function cancel(handle: string): Promise<void> {
    if (liveness(handle) === "running") await stopGroup(handle);
    if (liveness(handle) === "ended") rmSync(markerOf(handle), { force: true });
  }

  return {
    async start(_jobName, request) {
      const args = [packageFile("dist/local-job.js"), JSON.stringify(request), JSON.stringify(setting)];
      // A process group of its own keeps Ctrl-C from reaching dbt twice, and lets us find a dbt that outlives its job.
      const child = execa(process.execPath, args, {
        env,
        extendEnv: false,
        detached: true,
        buffer: false,
        reject: false,
      });
      if (!child.pid) throw new Error(`Can't start the job: ${(await child).originalMessage}`);
      for (const output of [child.stdout, child.stderr])
        createInterface(output).on("line", (line) => log(entryOf(line)));
      let handle = "";
      try {
        handle = identityOf(child.pid);
        ensureFolder(root, ".jobs");
        writeFileSync(markerOf(handle), "");
      } catch (error) {
        child.kill("SIGKILL");
        throw error;
      }
      // The job waits for this, so it never works without its marker.
      child.stdin.write(`${handle}\n`);
      started.set(
        handle,
        child.then(({ exitCode }) => cancel(handle).then(() => exitCode === 0)),
      );
      return handle;
    },
    cancel,
    finished: async (handle) => (await started.get(handle)) ?? false,
    liveness: async (handle) => liveness(handle),
    running: async () =>
      (existsSync(markers) ? readdirSync(markers) : []).filter((handle) => liveness(handle) !== "ended"),
  };
}

/** For the virtual clock, which another process couldn't share. `platformFor` may give each job its own platform. */
export function inProcessJobs(platformFor: (request: Record<string, unknown>) => Platform): LocalJobs {
  const running = new Map<string, AbortController>();
  const started = new Map<string, Promise<boolean>>();
  return {
    async start(_jobName, request) {
      const handle = `in-process-${started.size + 1}`;
      const stop = new AbortController();
      const platform = platformFor(request);
      running.set(handle, stop);
      const succeeded = runJob(platform, request, { handle, signal: stop.signal }).then(
        () => true,
        (error) => {
          platform.log({ severity: "ERROR", message: messageOf(error) });
          return false;
        },
      );
      started.set(
        handle,
        succeeded.finally(() => running.delete(handle)),
      );
      return handle;
    },
    async cancel(handle) {
      running.get(handle)?.abort();
      await started.get(handle);
    },
    finished: async (handle) => (await started.get(handle)) ?? false,
    liveness: async (handle) => (running.has(handle) ? "running" : "ended"),
    running: async () => [...running.keys()],
  };
}
