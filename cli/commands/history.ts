import type { Command } from "commander";
import * as z from "zod";
import { jobSettings } from "../../functions/config/job-settings.ts";
import { configOf } from "../../functions/config/release.ts";
import { wholeNumber } from "../../functions/config/values.ts";
import { MAX_RUNS, readHistory } from "../../functions/features/history/read.ts";
import { readJobDates, summarizeDates } from "../../functions/runs/dates/missing.ts";
import { servicesFor } from "../../functions/runs/services.ts";
import { openToRead } from "./pipeline/open.ts";
import { datesLines } from "./print/dates.ts";
import { historyLines } from "./print/history.ts";
import { type Cli, command, parseOptions, print, type RunOptions, selectorOf } from "./shared/cli.ts";

const flags = z.object({ nights: wholeNumber(1, MAX_RUNS).prefault(14) });

export function registerHistory(program: Command, cli: Cli): void {
  command(
    program,
    "history",
    "show recent runs, the critical path, the models that have become slower, and the dates that models hold",
  )
    .option("--job <name>", "the job (default: nightly)")
    .option("--cloud", "read the deployed pipeline's history")
    .option("--nights <count>", "how many runs to show (default: 14)")
    .action(async (options: RunOptions & { nights?: string }) => {
      const { job } = selectorOf(options);
      const { nights } = parseOptions(flags, options);
      const { platform } = await openToRead(cli, options);
      const config = configOf(await platform.currentRelease());
      const { schedule } = jobSettings(config, job);
      const dates = summarizeDates(await readJobDates(servicesFor(platform, "prod"), config, job));
      const history = await readHistory(servicesFor(platform, "prod"), job, nights);
      print(cli, options, { ...history, dates }, () => [
        ...historyLines(history, schedule.time_zone),
        ...datesLines(dates, job),
      ]);
    });
}
