#!/usr/bin/env node
import { randomUUID } from "node:crypto";
import { userInfo } from "node:os";
import { CommanderError } from "commander";
import { messageOf, UsageError } from "../functions/lib/errors.ts";
import { redactor } from "../functions/lib/secrets.ts";
import { isoTime } from "../functions/ports/clock.ts";
import { createProgram } from "./commands/program.ts";
import type { Cli } from "./commands/shared/cli.ts";

const cli: Cli = {
  env: process.env,
  cwd: process.cwd(),
  stdout: process.stdout,
  stderr: process.stderr,
  // The moment of typing counts as the publish time, so a copy that is slow to load never resumes its twin's run.
  origin: {
    by: process.env.USER ?? userInfo().username,
    publishedAt: isoTime(performance.timeOrigin),
    id: randomUUID(),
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

const program = createProgram(cli);
program.parseAsync().catch((error: unknown) => {
  const isHelp = error instanceof CommanderError && error.exitCode === 0;
  const message = redactor(process.env)(messageOf(error));
  if (!(error instanceof CommanderError)) process.stderr.write(`${message}\n`);
  if (!isHelp && process.argv.includes("--json"))
    process.stdout.write(`${JSON.stringify({ error: message })}\n`);
  if (!isHelp) process.exitCode = error instanceof UsageError || error instanceof CommanderError ? 2 : 1;
});
