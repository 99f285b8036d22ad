import type { Command } from "commander";
import { steer } from "./follow/steer.ts";
import { type Cli, type RunOptions, runCommand } from "./shared/cli.ts";

export function registerRelease(program: Command, cli: Cli): void {
  runCommand(
    program,
    "release <source>",
    "stop waiting for a late source or gate, and build on what it has now",
  )
    .requiredOption("--reason <text>", "why, for the record")
    .action((source: string, options: RunOptions & { reason: string }) =>
      steer(cli, options, { command: "release", source, reason: options.reason }, { mayBuild: true }),
    );
}
