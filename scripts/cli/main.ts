import { readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { Command, CommanderError } from "commander";
import { messageOf, UsageError } from "../../functions/errors.ts";
import { isoTime } from "../../functions/ports/clock.ts";
import { redactor } from "../../functions/secrets.ts";
import { packageFile } from "../local/package-files.ts";
import { registerBackfill } from "./backfill.ts";
import { registerCancel } from "./cancel.ts";
import { registerCheck } from "./check.ts";
import type { Cli } from "./cli.ts";
import { registerDbt } from "./dbt.ts";
import { registerDeploy } from "./deploy.ts";
import { registerDestroy } from "./destroy.ts";
import { registerDoctor } from "./doctor.ts";
import { registerDrift } from "./drift.ts";
import { registerEvents } from "./events.ts";
import { registerHistory } from "./history.ts";
import { registerInit } from "./init.ts";
import { registerLogs } from "./logs.ts";
import { registerPlan } from "./plan.ts";
import { registerRelease } from "./release.ts";
import { registerReport } from "./report.ts";
import { registerRerun } from "./rerun.ts";
import { registerRun } from "./run.ts";
import { registerServe } from "./serve.ts";
import { registerStatus } from "./status.ts";
import { registerStatusCard } from "./status-card.ts";
import { registerWatch } from "./watch.ts";

const COMMANDS = [
  registerInit,
  registerPlan,
  registerCheck,
  registerRun,
  registerRerun,
  registerRelease,
  registerCancel,
  registerBackfill,
  registerStatus,
  registerEvents,
  registerLogs,
  registerReport,
  registerDbt,
  registerDrift,
  registerHistory,
  registerWatch,
  registerServe,
  registerStatusCard,
  registerDoctor,
  registerDeploy,
  registerDestroy,
];

const cli: Cli = {
  env: process.env,
  cwd: process.cwd(),
  stdout: process.stdout,
  stderr: process.stderr,
  // The moment of typing counts as the publish time, so a copy that is slow to load never resumes its twin's run.
  origin: {
    by: process.env.USER ?? userInfo().username,
    publishedAt: isoTime(performance.timeOrigin),
    fromScheduler: false,
    fromTerminal: true,
  },
  onInterrupt(handler) {
    const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
    for (const signal of signals) process.on(signal, handler);
    return () => {
      for (const signal of signals) process.off(signal, handler);
    };
  },
  exitWith(code) {
    process.exitCode = code;
  },
};
// A reader such as `head` may close the pipe, and that must not end a run.
for (const output of [process.stdout, process.stderr]) output.on("error", () => undefined);

const { version, description } = JSON.parse(readFileSync(packageFile("package.json"), "utf8"));
const program = new Command("sunup").description(description).version(version).exitOverride();
for (const register of COMMANDS) register(program, cli);

program.parseAsync().catch((error: unknown) => {
  const isHelp = error instanceof CommanderError && error.exitCode === 0;
  const message = redactor(process.env)(messageOf(error));
  if (!(error instanceof CommanderError)) process.stderr.write(`${message}\n`);
  if (!isHelp && process.argv.includes("--json"))
    process.stdout.write(`${JSON.stringify({ error: message })}\n`);
  if (!isHelp) process.exitCode = error instanceof UsageError || error instanceof CommanderError ? 2 : 1;
});
