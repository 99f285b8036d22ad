import type { Command } from "commander";
import { steer } from "./follow/steer.ts";
import { type Cli, type RunOptions, runCommand } from "./shared/cli.ts";

export function registerCancel(program: Command, cli: Cli): void {
  runCommand(program, "cancel", "stop a run; sunup run resumes it")
    .option("--reason <text>", "why, for the record")
    .action((options: RunOptions & { reason?: string }) =>
      steer(cli, options, { command: "cancel", reason: options.reason }, { mayBuild: false }),
    );
}
