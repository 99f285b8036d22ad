import { existsSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import type { Command } from "commander";
import { UsageError } from "../../functions/errors.ts";
import { CONFIG_NAMES } from "../local/project.ts";
import { type Cli, type CommonOptions, command, print } from "./cli.ts";

export function registerInit(program: Command, cli: Cli): void {
  command(program, "init", "write sunup.yml for the dbt project here").action((options: CommonOptions) => {
    const file = resolve(cli.cwd, options.config ?? "sunup.yml");
    const taken = [file, ...CONFIG_NAMES.map((name) => join(dirname(file), name))].find((path) =>
      existsSync(path),
    );
    if (taken) throw new UsageError(`${taken} already exists, and init never overwrites a file.`);
    if (!existsSync(join(cli.cwd, "dbt_project.yml"))) {
      throw new UsageError(`There is no dbt_project.yml in ${cli.cwd}. Run sunup init in your dbt project.`);
    }
    const projectDir = JSON.stringify(relative(dirname(file), cli.cwd) || ".");
    writeFileSync(
      file,
      `dbt:\n  project_dir: ${projectDir}\n\nschedule: { cron: "0 9 * * *", time_zone: UTC }\n`,
      { flag: "wx" },
    );
    print(cli, options, { config: file }, () => [`Wrote ${file}. Next: sunup plan, then sunup run.`]);
  });
}
