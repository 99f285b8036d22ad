// What stands in for Cloud Run jobs: a child process, or for a simulation a plain call.
import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runJob } from "../../functions/handlers/calls.ts";
import type { Env } from "../../functions/lib/env.ts";
import { messageOf } from "../../functions/lib/errors.ts";
import type { Jobs } from "../../functions/ports/compute.ts";
import type { Log } from "../../functions/ports/log.ts";
import type { Platform } from "../../functions/ports/platform.ts";
import { ensureFolder } from "./file-store.ts";
import { JobHost, type JobSetting, type StartedJob, stopGroup } from "./job-host.ts";
import { groupLives } from "./processes.ts";

export interface LocalJobs extends Jobs {
  /** Resolves, with whether it succeeded, when a job that was started here has ended. */
  finished(handle: string): Promise<boolean>;
  /** Ends any process that is only waiting for another job. */
  release(): Promise<void>;
}

/** A job runs while its marker file is there and anything lives in its process's group. */
export function childProcessJobs(root: string, setting: JobSetting, env: Env, log: Log): LocalJobs {
  const started = new Map<string, Promise<boolean>>();
  const processes = new Set<JobHost>();
  const markers = join(root, ".jobs");
  const markerOf = (handle: string): string => join(markers, encodeURIComponent(handle));
  const isRunning = (handle: string): boolean => existsSync(markerOf(handle)) && groupLives(handle);
  const idle = (): JobHost[] => [...processes].filter(({ isIdle }) => isIdle);

  async function startProcess(request: Record<string, unknown>): Promise<StartedJob> {
    const fresh = await JobHost.start(request, setting, env, log);
    processes.add(fresh);
    void fresh.ended.then(() => processes.delete(fresh));
    return fresh.current;
  }

  return {
    async start(_jobName, request) {
      const { handle, succeeded } = idle()[0]?.runNext(request) ?? (await startProcess(request));
      ensureFolder(root, ".jobs");
      writeFileSync(markerOf(handle), "");
      started.set(
        handle,
        succeeded.finally(() => rmSync(markerOf(handle), { force: true })),
      );
      return handle;
    },
    async cancel(handle) {
      if (isRunning(handle)) await stopGroup(handle);
      rmSync(markerOf(handle), { force: true });
    },
    finished: async (handle) => (await started.get(handle)) ?? false,
    liveness: async (handle) => (isRunning(handle) ? "running" : "ended"),
    running: async () => (existsSync(markers) ? readdirSync(markers).filter(groupLives) : []),
    release: async () => void (await Promise.all(idle().map((waiting) => waiting.end()))),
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
    release: async () => undefined,
  };
}
