// The pipeline that a command speaks to.
import type { Reply } from "../../functions/commands/command.ts";
import { dispatch, MAX_MESSAGE_BYTES } from "../../functions/commands/dispatch.ts";
import { UsageError } from "../../functions/errors.ts";
import type { Log } from "../../functions/ports/log.ts";
import type { Platform } from "../../functions/ports/platform.ts";
import { expireOldFiles } from "../local/expiry.ts";
import { type LocalOptions, localPlatform } from "../local/platform.ts";
import type { Project } from "../local/project.ts";
import { type Cli, projectOf, type RunOptions } from "./cli.ts";
import { Terminal } from "./terminal.ts";

/** How a workflow execution ended. `owned` means that it worked on the run; the others come with a message. */
export interface Ending {
  outcome: "owned" | "nothing" | "blocked" | "refused";
  message?: string;
}

export interface Pipeline {
  project: Project;
  platform: Platform;
  /** Whether its executions and jobs are this command's own, so that Ctrl-C has to stop them. */
  isLocal: boolean;
  send(message: Record<string, unknown>): Promise<Reply>;
  /** Resolves when the execution that a reply names has ended. Rejects when it failed. */
  ended(reply: Reply): Promise<Ending>;
  /** Resolves when everything that follows from the command has been done. */
  close(): Promise<void>;
}

export type Overrides = Pick<LocalOptions, "clock" | "connect">;

export async function openPipeline(
  cli: Cli,
  options: RunOptions,
  log: Log,
  overrides: Overrides = {},
): Promise<Pipeline> {
  const project = projectOf(cli, options);
  if (options.cloud) return (await import("./cloud.ts")).cloudPipeline(cli, project, log);
  const platform = localPlatform({
    ...overrides,
    log,
    env: cli.env,
    configDir: project.configDir,
    release: project.release,
    // The deployed pipeline speaks for the team, so a laptop must not.
    withholdsEffects: project.config.cloud !== undefined,
    commandFlags: options.config ? ["--config", project.configFile] : [],
  });
  return {
    project,
    platform,
    isLocal: true,
    async send(message) {
      refuseOversized(message);
      return dispatch(platform, message, cli.origin);
    },
    async ended({ execution = "" }) {
      const ending = await platform.executions.finished(execution);
      // Not in `close`, or `sunup report` would lose the report that it is about to read.
      await expireOldFiles(platform, Date.now());
      return endingOf(ending?.result);
    },
    close: async () => void (await Promise.all([platform.bus.drained(), platform.jobs.release()])),
  };
}

/** For a command that has no progress to show. Whatever is logged goes to stderr. */
export function openToRead(cli: Cli, options: RunOptions): Promise<Pipeline> {
  return openPipeline(cli, options, new Terminal(cli, { json: true }).log);
}

/** The limit is the same on a laptop, so that what is tried there also works when it is published. */
export function refuseOversized(message: Record<string, unknown>): void {
  if (Buffer.byteLength(JSON.stringify(message)) > MAX_MESSAGE_BYTES) {
    throw new UsageError(
      `The command, with any scenario in it, is larger than the limit of ${MAX_MESSAGE_BYTES / 1024} KB.`,
    );
  }
}

/** Reads what workflow.yaml returned. */
export function endingOf(result: unknown): Ending {
  const { outcome, message } = Object(result);
  return ["nothing", "blocked", "refused"].includes(outcome) ? { outcome, message } : { outcome: "owned" };
}
