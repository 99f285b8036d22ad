// What stands in for Cloud Run jobs: a child process, or for a simulation a plain call.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { messageOf } from "../../functions/errors.ts";
import type { Jobs } from "../../functions/ports/compute.ts";
import type { Log } from "../../functions/ports/log.ts";
import type { Env, Platform } from "../../functions/ports/platform.ts";
import { runJob } from "../../functions/steps/calls.ts";
import { ensureFolder } from "./file-store.ts";
import { packageFile } from "./package-files.ts";
import { groupLives, identityOf, pidOf, processLives, sendSignal } from "./processes.ts";

export interface LocalJobs extends Jobs {
  /** Resolves, with whether it succeeded, when a job that was started here has ended. */
  finished(handle: string): Promise<boolean>;
}

/** What a job process needs to make its own platform. */
export interface JobSetting {
  configDir: string;
  withholdsEffects: boolean;
  commandFlags: string[];
}

const KILL_AFTER_MS = 10_000;

export function childProcessJobs(root: string, setting: JobSetting, env: Env, log: Log): LocalJobs {
  const started = new Map<string, Promise<boolean>>();
  const markers = join(root, ".jobs");

  async function cancel(handle: string): Promise<void> {
    if (processLives(handle)) sendSignal(pidOf(handle), "SIGTERM");
    // With the job gone, what is left in its group is dbt, which needs SIGINT.
    else if (groupLives(handle)) sendSignal(-pidOf(handle), "SIGINT");
    for (let waitedMs = 0; groupLives(handle); waitedMs += 50) {
      if (waitedMs >= KILL_AFTER_MS) sendSignal(-pidOf(handle), "SIGKILL");
      await setTimeout(50);
    }
    rmSync(join(markers, handle), { force: true });
  }

  return {
    cancel,
    async start(_jobName, request) {
      // A process group of its own keeps Ctrl-C from reaching dbt twice, and lets us find a dbt that outlives its job.
      const child = spawn(
        process.execPath,
        [packageFile("dist/local-job.js"), JSON.stringify(request), JSON.stringify(setting)],
        { env, detached: true },
      );
      await once(child, "spawn");
      const handle = identityOf(Number(child.pid));
      writeFileSync(join(ensureFolder(root, ".jobs"), handle), "");
      for (const output of [child.stdout, child.stderr])
        createInterface(output).on("line", (line) => log(entryOf(line)));
      started.set(
        handle,
        once(child, "close").then(([code]) => cancel(handle).then(() => code === 0)),
      );
      return handle;
    },
    finished: async (handle) => (await started.get(handle)) ?? false,
    liveness: async (handle) => (groupLives(handle) ? "running" : "ended"),
    running: async () => (existsSync(markers) ? readdirSync(markers).filter(groupLives) : []),
  };
}

function entryOf(line: string): Parameters<Log>[0] {
  try {
    return { severity: "INFO", message: "", ...JSON.parse(line) };
  } catch {
    return { severity: "ERROR", message: line };
  }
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
