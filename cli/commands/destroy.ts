import { createInterface } from "node:readline/promises";
import type { Command } from "commander";
import type { CloudLocation } from "../../functions/gcp/environment.ts";
import { UsageError } from "../../functions/lib/errors.ts";
import { count } from "../../functions/lib/text.ts";
import { type Cli, type CommonOptions, command, print, projectOf } from "./shared/cli.ts";

async function confirm(cli: Cli, { name, project }: CloudLocation): Promise<void> {
  const warning = `This removes ${name}'s schedules, workflow, functions, jobs, images, topics and accounts from ${project}.`;
  if (!process.stdin.isTTY) throw new UsageError(`${warning} There is no terminal to ask on, so add --yes.`);
  const prompt = createInterface({ input: process.stdin, output: cli.stderr });
  const answer = await prompt
    .question(`${warning}\nIts history stays. Type ${name} to go on: `)
    // Ctrl-C or Ctrl-D.
    .catch(() => "")
    .finally(() => prompt.close());
  if (answer.trim() !== name) throw new Error("Nothing was removed.");
}

export function registerDestroy(program: Command, cli: Cli): void {
  command(program, "destroy", "remove the pipeline from Google Cloud, and keep its history")
    .option("--yes", "don't ask first")
    .action(async (options: CommonOptions & { yes?: boolean }) => {
      const { destroy } = await import("../deploy/destroy.ts");
      const { showProgress } = await import("../deploy/progress.ts");
      const { requireCloud } = await import("../deploy/project.ts");
      const { openSession } = await import("../deploy/session.ts");
      const cloud = requireCloud(projectOf(cli, options));
      if (!options.yes) await confirm(cli, cloud);
      const result = await destroy(openSession({ cloud, env: cli.env }, showProgress(cli.stderr)));
      print(cli, options, result, () => [
        `Removed ${count(result.removed.length, "resource")}. The history is still in ${result.kept.join(" and ")}.`,
      ]);
    });
}
