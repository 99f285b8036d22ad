import { once } from "node:events";
import type { Command } from "commander";
import { type LogLine, readLog } from "../../functions/dbt/process/logs.ts";
import type { RunContext } from "../../functions/runs/context.ts";
import { noRunMessage } from "../../functions/runs/job-state.ts";
import { invocationFolder } from "../../functions/runs/keys.ts";
import { readRun } from "../../functions/runs/update.ts";
import { EXPIRED, haveArtifactsExpired } from "../../functions/status/expired.ts";
import { lookUpRun } from "./pipeline/look-up.ts";
import { type Cli, print, printable, type RunOptions, runCommand } from "./shared/cli.ts";

interface LogsOptions extends RunOptions {
  follow?: boolean;
  debug?: boolean;
}

type Line = LogLine & { invocation: string; step: string };

async function* chunksOf({ services, ref }: RunContext, follow: boolean): AsyncGenerator<Line[]> {
  const lastKeys = new Map<string, string>();
  for (let isLast = false; !isLast; ) {
    const run = await readRun(services, ref);
    isLast =
      !follow ||
      run?.ended_at !== null ||
      (await services.executions.liveness(run.owner.execution)) === "ended";
    for (const { key: invocation, step } of run?.invocations ?? []) {
      for await (const { key, lines } of readLog(
        services.store,
        invocationFolder(ref, invocation),
        lastKeys.get(invocation),
      )) {
        lastKeys.set(invocation, key);
        yield lines.map((line) => ({ ...line, invocation, step }));
      }
    }
    if (!isLast) await services.clock.sleep(1000);
  }
}

export function registerLogs(program: Command, cli: Cli): void {
  runCommand(program, "logs", "show dbt's output")
    .option("-f, --follow", "go on until the run ends")
    .option("--debug", "also show debug lines, which hold the SQL")
    .action(async (options: LogsOptions) => {
      const { selector, context } = await lookUpRun(cli, options);
      if (!context) return print(cli, options, [], () => [noRunMessage(selector)]);
      if (await haveArtifactsExpired(context)) cli.stderr.write(`${EXPIRED}\n`);
      // Written piece by piece, since a log can be far larger than memory.
      let separator = "[";
      for await (const chunk of chunksOf(context, options.follow ?? false)) {
        let text = "";
        for (const line of chunk.filter(({ level }) => options.debug || level !== "debug")) {
          text += options.json
            ? `${separator}\n${JSON.stringify(line)}`
            : `${line.time.slice(11, 19)} ${line.step}  ${printable(line.message)}\n`;
          separator = ",";
        }
        if (cli.stdout.destroyed) return;
        if (!cli.stdout.write(text)) await once(cli.stdout, "drain").catch(() => undefined);
      }
      if (options.json) cli.stdout.write(separator === "[" ? "[]\n" : "\n]\n");
    });
}
