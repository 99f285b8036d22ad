import type { Command } from "commander";
import { type Cli, type RunOptions, runCommand } from "./cli.ts";
import { steer } from "./steer.ts";

export function registerCancel(program: Command, cli: Cli): void {
  runCommand(program, "cancel", "stop a run; sunup run resumes it")
    .option("--reason <text>", "why, for the record")
    .action((options: RunOptions & { reason?: string }) =>
      steer(cli, options, { command: "cancel", reason: options.reason }, { mayBuild: false }),
    );
}
