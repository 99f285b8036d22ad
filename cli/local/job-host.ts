// The child process that runs jobs on a laptop. Starting one costs more than most jobs' own work, so after a
// step that ended in good order it stays a moment, and takes the next.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Env } from "../../functions/lib/env.ts";
import { systemClock } from "../../functions/ports/clock.ts";
import type { Log, LogEntry } from "../../functions/ports/log.ts";
import { packageFile } from "./package-files.ts";
import { groupLives, identityOf, pidOf, processLives, sendSignal } from "./processes.ts";

/** What a job process needs to make its own platform. */
export interface JobSetting {
  configDir: string;
  suppressEffects: boolean;
  commandFlags: string[];
}

export interface StartedJob {
  handle: string;
  succeeded: Promise<boolean>;
}

/** The line that the process prints when its job has succeeded and it can take another. */
export const READY_FOR_NEXT = "sunup: ready for the next job";
export const handleOf = (pid: number, jobNumber: number): string => `${identityOf(pid)}-${jobNumber}`;

/** Steps follow each other at once, and a wait for a source should hold no process. */
const STAY_MS = 1500;
const KILL_AFTER_MS = 10_000;
/** dbt has the cores, and nearly all that a job allocates is a log line that is soon forgotten. */
const NODE_FLAGS = ["--single-threaded", "--max-semi-space-size=4"];

export class JobHost {
  /** Resolves, with whether it exited 0, once nothing is left of its group. */
  readonly ended: Promise<boolean>;
  current: StartedJob;
  readonly #child: ChildProcessWithoutNullStreams;
  #jobs = 0;
  #onReady = (): void => undefined;
  #stay?: NodeJS.Timeout;

  private constructor(child: ChildProcessWithoutNullStreams, log: Log) {
    const identity = identityOf(Number(child.pid));
    this.#child = child;
    this.ended = once(child, "close").then(async ([code]) => {
      this.#stopStaying();
      await stopGroup(identity);
      return code === 0;
    });
    // If it has just died, `ended` says so.
    child.stdin.on("error", () => undefined);
    for (const output of [child.stdout, child.stderr])
      createInterface(output).on("line", (line) =>
        line === READY_FOR_NEXT ? this.#onReady() : log(entryOf(line)),
      );
    this.current = this.#nextJob();
  }

  static async start(request: object, setting: JobSetting, env: Env, log: Log): Promise<JobHost> {
    // A process group of its own keeps Ctrl-C from reaching dbt twice, and lets us find a dbt that outlives its job.
    const child = spawn(
      process.execPath,
      [...NODE_FLAGS, packageFile("dist/local-job.js"), JSON.stringify(request), JSON.stringify(setting)],
      { env, detached: true },
    );
    await once(child, "spawn");
    return new JobHost(child, log);
  }

  get isIdle(): boolean {
    return this.#stay !== undefined;
  }

  runNext(request: object): StartedJob {
    this.#stopStaying();
    this.#child.stdin.write(`${JSON.stringify(request)}\n`);
    this.current = this.#nextJob();
    return this.current;
  }

  end(): Promise<boolean> {
    this.#stopStaying();
    this.#child.stdin.end();
    return this.ended;
  }

  #nextJob(): StartedJob {
    const ready = new Promise<boolean>((resolve) => {
      this.#onReady = () => {
        this.#stay = setTimeout(() => this.end(), STAY_MS);
        resolve(true);
      };
    });
    return {
      handle: handleOf(Number(this.#child.pid), ++this.#jobs),
      succeeded: Promise.race([ready, this.ended]),
    };
  }

  #stopStaying(): void {
    clearTimeout(this.#stay);
    this.#stay = undefined;
  }
}

/** Stops a job's process, or what is left in its group, as Cloud Run would. */
export async function stopGroup(identity: string): Promise<void> {
  if (processLives(identity)) sendSignal(pidOf(identity), "SIGTERM");
  // With the job gone, what is left in its group is dbt, which needs SIGINT.
  else if (groupLives(identity)) sendSignal(-pidOf(identity), "SIGINT");
  for (let waitedMs = 0; groupLives(identity); waitedMs += 50) {
    if (waitedMs >= KILL_AFTER_MS) sendSignal(-pidOf(identity), "SIGKILL");
    await systemClock.sleep(50);
  }
}

function entryOf(line: string): LogEntry {
  try {
    return { severity: "INFO", message: "", ...JSON.parse(line) };
  } catch {
    return { severity: "ERROR", message: line };
  }
}
