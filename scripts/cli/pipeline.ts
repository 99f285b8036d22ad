// The pipeline that a command speaks to.
import type { Reply } from "../../functions/commands/command.ts";
import { dispatch } from "../../functions/commands/dispatch.ts";
import type { Log } from "../../functions/ports/log.ts";
import type { Platform } from "../../functions/ports/platform.ts";
import { type LocalOptions, localPlatform } from "../local/platform.ts";
import type { Project } from "../local/project.ts";
import { type Cli, projectOf, type RunOptions } from "./cli.ts";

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
    send: (message) => dispatch(platform, message, cli.origin),
    ended: async ({ execution = "" }) => endingOf((await platform.executions.finished(execution))?.result),
    close: () => platform.bus.drained(),
  };
}

/** Reads what workflow.yaml returned. */
export function endingOf(result: unknown): Ending {
  const { outcome, message } = Object(result);
  return ["nothing", "blocked", "refused"].includes(outcome) ? { outcome, message } : { outcome: "owned" };
}
