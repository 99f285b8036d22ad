import { execa } from "execa";
import pRetry from "p-retry";
import type { Env } from "../../functions/lib/env.ts";
import { UsageError } from "../../functions/lib/errors.ts";
import { shellLine } from "../../functions/lib/text.ts";
import type { GcloudCommand } from "../../infra/resource.ts";

/** Runs one command in the pipeline's project, and returns what it printed. */
export type Gcloud = (command: GcloudCommand, options?: { input?: string; cwd?: string }) => Promise<string>;

const KEPT_LINES = 25;
/** A change that this deploy made is waited for longer: see access-wait.ts. */
const TRANSIENT =
  /concurrent policy changes|ABORTED|UNAVAILABLE|RESOURCE_EXHAUSTED|Quota exceeded|(?:status|code)=\[?(?:429|50[023])|HTTPError (?:429|50[023])|service (?:account|agent).* (?:does not exist|not found)|Unknown service account|(?:wait|take) a few minutes|unable to queue the operation|missing permission on the build service account|Permission denied on secret/i;

export class GcloudError extends Error {
  /** gcloud's own verdict, without any build log above it. */
  readonly reason: string;

  constructor(argv: string[], output: string) {
    super(`${shellLine(argv)}\n${output.trim().split("\n").slice(-KEPT_LINES).join("\n")}`);
    this.reason = output.slice(Math.max(0, output.lastIndexOf("ERROR:")));
  }
}

export function isNotFound(error: unknown): boolean {
  return (
    error instanceof GcloudError &&
    /NOT_FOUND|not (?:be )?found|\b404\b|matched no objects|does not exist/i.test(error.reason)
  );
}

export function fullCommand(command: GcloudCommand, project: string): string[] {
  return ["gcloud", ...command, `--project=${project}`, "--quiet"];
}

/** Tries again, for about two minutes, while Google's refusal is transient. */
export function retryTransient<Result>(request: () => Promise<Result>, firstWaitMs = 4000): Promise<Result> {
  return pRetry(request, {
    retries: 5,
    minTimeout: firstWaitMs,
    shouldRetry: ({ error }) => TRANSIENT.test(error instanceof GcloudError ? error.reason : error.message),
  });
}

export function gcloudFor(project: string, env: Env, retryDelayMs?: number): Gcloud {
  const once: Gcloud = async (command, { input = "", cwd } = {}) => {
    const argv = fullCommand(command, project);
    const {
      exitCode,
      code,
      stdout = "",
      stderr = "",
      shortMessage = "",
    } = await execa("gcloud", argv.slice(1), {
      env,
      extendEnv: false,
      cwd,
      input,
      maxBuffer: 2 ** 28,
      stripFinalNewline: false,
      reject: false,
    });
    if (exitCode === 0) return stdout;
    if (code !== "ENOENT") throw new GcloudError(argv, `${stdout}${stderr}` || shortMessage);
    throw new UsageError(
      "gcloud is not on the PATH. Install the Google Cloud CLI, then run `gcloud auth login`.",
    );
  };
  return (command, options) => retryTransient(() => once(command, options), retryDelayMs);
}
