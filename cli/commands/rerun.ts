import type { Command } from "commander";
import { steer } from "./follow/steer.ts";
import { type Cli, type RunOptions, runCommand } from "./shared/cli.ts";

export function registerRerun(program: Command, cli: Cli): void {
  runCommand(program, "rerun <step>", "run one step of a finished run again").action(
    (step: string, options: RunOptions) =>
      steer(cli, options, { command: "rerun", step }, { mayBuild: true }),
  );
}
