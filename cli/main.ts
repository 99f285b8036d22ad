#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { Command, CommanderError } from "commander";
import { messageOf, UsageError } from "../functions/lib/errors.ts";
import { redactor } from "../functions/lib/secrets.ts";
import { isoTime } from "../functions/ports/clock.ts";
import { registerBackfill } from "./commands/backfill.ts";
import { registerCancel } from "./commands/cancel.ts";
import { registerCheck } from "./commands/check.ts";
import { registerDbt } from "./commands/dbt.ts";
import { registerDeploy } from "./commands/deploy.ts";
import { registerDestroy } from "./commands/destroy.ts";
import { registerDoctor } from "./commands/doctor.ts";
import { registerDrift } from "./commands/drift.ts";
import { registerEvents } from "./commands/events.ts";
import { registerHistory } from "./commands/history.ts";
import { registerInit } from "./commands/init.ts";
import { registerLogs } from "./commands/logs.ts";
import { registerPlan } from "./commands/plan.ts";
import { registerRelease } from "./commands/release.ts";
import { registerReport } from "./commands/report.ts";
import { registerRerun } from "./commands/rerun.ts";
import { registerRun } from "./commands/run.ts";
import { registerServe } from "./commands/serve.ts";
import type { Cli } from "./commands/shared/cli.ts";
import { registerStatus } from "./commands/status.ts";
import { registerStatusCard } from "./commands/status-card.ts";
import { registerWatch } from "./commands/watch.ts";
import { packageFile } from "./local/package-files.ts";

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
