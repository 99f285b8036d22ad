import { once } from "node:events";
import type { DbtConfig } from "../../config/dbt.ts";
import type { UserStep } from "../../config/steps/user-steps.ts";
import { fillPlaceholders, fillVars } from "../../config/vars.ts";
import { fillSecrets, pipelineSecrets, without } from "../../dbt/environment/secrets.ts";
import { readLines } from "../../dbt/process/lines.ts";
import { LogWriter, MAX_LOG_MESSAGE_LENGTH } from "../../dbt/process/logs.ts";
import { workspaceOf } from "../../dbt/workspace.ts";
import { httpClient } from "../../integrations/http.ts";
import type { Env } from "../../lib/env.ts";
import { UsageError } from "../../lib/errors.ts";
import { sendSignal } from "../../lib/signals.ts";
import { shorten } from "../../lib/text.ts";
import { isoTime } from "../../ports/clock.ts";
import type { Workspace } from "../../ports/dbt.ts";
import type { StepContext } from "../../runner/step.ts";
import { invocationFolder } from "../../runs/keys.ts";
import type { CaveatDigest } from "../../status/caveats.ts";
import { withLocalArtifacts } from "./local-artifacts.ts";

/** A command gets these as $SUNUP_RUN_DATE and so on, and an HTTP call as its JSON body. */
export type RunFacts = Record<
  "job" | "run_date" | "scheduled_at" | "status" | "artifacts" | "manifest" | "run_results",
  string
> &
  CaveatDigest;

export interface UserAction {
  /** Such as "run ./stage.sh". It never holds a secret. */
  what: string;
  act(signal: AbortSignal): Promise<void>;
}

const DBT_SUBCOMMANDS = [
  "run-operation",
  "build",
  "run",
  "test",
  "seed",
  "snapshot",
  "clone",
  "compile",
  "source",
  "docs",
];
const STOP_GRACE_MS = 5000;

function factsAsEnv(facts: RunFacts): Record<string, string> {
  return Object.fromEntries(
    Object.entries(facts).map(([key, value]) => [
      `SUNUP_${key.toUpperCase()}`,
      typeof value === "string" ? value : JSON.stringify(value),
    ]),
  );
}

export function actionOf(step: UserStep, context: StepContext, facts: RunFacts): UserAction {
  if (step.http) return httpAction(step.http, step.timeout.ms, context, facts);
  const settings = { ...context.job.dbt, env: { ...context.job.dbt.env, ...step.env } };
  if (step.dbt)
    return dbtAction(
      step.dbt,
      step.args,
      workspaceOf(settings, context.run, context.services),
      context,
      facts,
    );
  const line = step.run ?? [];
  // The run's facts reach a shell line only as variables, so they can never become part of it.
  const argv = typeof line === "string" ? ["/bin/sh", "-c", line] : line;
  const text = [line].flat().join(" ");
  const env = { ...commandEnv(text, settings, context), ...factsAsEnv(facts) };
  return {
    what: `run ${text}`,
    act: (signal) =>
      withLocalArtifacts(context, (files) => runProgram(argv, context, { ...env, ...files }, signal)),
  };
}

/** Of the pipeline's secrets, a command gets those that its line or `env` names, and dbt's if it runs dbt. */
function commandEnv(line: string, settings: DbtConfig, { run, services }: StepContext): Env {
  const words: string[] = line.match(/\w+/g) ?? [];
  const ofDbt = words.includes("dbt") ? workspaceOf(settings, run, services).env : {};
  const foreign = pipelineSecrets(services.env).filter((name) => !words.includes(name) && !(name in ofDbt));
  return { ...without(services.env, foreign), ...fillSecrets(fillVars(settings.env, run), services.env) };
}

function dbtAction(
  line: string | string[],
  args: UserStep["args"],
  workspace: Workspace,
  context: StepContext,
  facts: RunFacts,
): UserAction {
  const { run } = context;
  const words =
    typeof line === "string"
      ? fillPlaceholders(line, run).split(/\s+/)
      : line.map((word) => fillPlaceholders(word, run));
  const given = words[0] === "dbt" ? words.slice(1) : words;
  const argv = [
    ...(DBT_SUBCOMMANDS.includes(given[0] ?? "") ? given : ["run-operation", ...given]),
    ...(args ? ["--args", JSON.stringify(fillVars(args, run))] : []),
  ];
  // Added last, so that a ${NAME} in a caveat's message stays text.
  const env = { ...workspace.env, ...factsAsEnv(facts) };
  return {
    what: `run dbt ${argv.join(" ")}`,
    act: (signal) =>
      context.withDbt(
        async (dbt) => {
          let firstError = "";
          const outcome = await dbt.run({ kind: "custom", args: argv }, ({ level, message }) => {
            if (level === "error") firstError ||= message;
          });
          await dbt.keep(outcome, "run_results.json");
          if (outcome.code !== 0)
            throw new Error(outcome.fault?.message ?? (firstError || "dbt failed. See its log."));
        },
        { signal, dbt: context.services.dbt({ ...workspace, env }) },
      ),
  };
}

function httpAction(
  http: NonNullable<UserStep["http"]>,
  timeoutMs: number,
  context: StepContext,
  facts: RunFacts,
): UserAction {
  const secrets: string[] = [];
  const fill = (template: string): string =>
    fillPlaceholders(template, context.run).replace(/\$\{(\w+)\}/g, (_, variable: string) => {
      const value = context.services.env[variable]?.trim();
      if (!value) throw new UsageError(`The step ${context.name} needs $${variable}, which is not set.`);
      secrets.push(value);
      return value;
    });
  const baseUrl = fill(http.url);
  if (!URL.canParse(baseUrl))
    throw new UsageError(`The step ${context.name} has the url ${http.url}, which is not an address.`);
  const headers = Object.fromEntries(
    Object.entries(http.headers).map(([name, value]) => [name, fill(value)]),
  );
  const method = http.method.toUpperCase();
  const json = method === "GET" ? undefined : { ...facts, ...fillVars(http.body ?? {}, context.run) };
  return {
    what: `call ${method} ${fillPlaceholders(http.url, context.run)}`,
    async act(signal) {
      // The workflow does the retrying, and only for a repeatable step.
      const service = {
        name: `The server of ${context.name}`,
        baseUrl,
        headers,
        secrets,
        signal,
        timeoutMs,
        attempts: 1,
      };
      await httpClient(service).text({ method, path: "", json });
    },
  };
}

async function runProgram(
  [program = "", ...args]: string[],
  context: StepContext,
  env: Env,
  signal: AbortSignal,
): Promise<void> {
  const { services, log, clock } = context;
  const writer = new LogWriter(services.store, invocationFolder(context.run, context.key), log);
  const { execa } = await import("execa");
  // A group of its own, so that stopping a shell also stops what the shell started.
  const child = execa(program, args, {
    cwd: services.configDir,
    env,
    extendEnv: false,
    detached: true,
    stdin: "ignore",
    buffer: false,
    reject: false,
  });
  if (!child.pid) throw new Error((await child).originalMessage);
  const signalGroup = (name: NodeJS.Signals): boolean => sendSignal(-Number(child.pid), name);
  const stop = (): void => {
    signalGroup("SIGTERM");
    setTimeout(() => signalGroup("SIGKILL"), STOP_GRACE_MS).unref();
  };
  if (signal.aborted) stop();
  signal.addEventListener("abort", stop);

  let tail = "";
  const onLine = (line: string): Promise<void> | undefined => {
    const message = shorten(services.redact(line), MAX_LOG_MESSAGE_LENGTH);
    tail = `${tail}\n${message}`.slice(-1000);
    log({ severity: "INFO", message });
    return writer.add({ time: isoTime(clock.nowMs()), level: "info", message });
  };
  const flusher = setInterval(() => writer.flush(), 1000);
  try {
    // What it left in the background would hold its output open for ever, and would end with the container anyway.
    const exited = once(child, "exit").finally(() => signalGroup("SIGKILL"));
    const [[code, endedBy]] = await Promise.all([
      exited,
      readLines(child.stdout, onLine),
      readLines(child.stderr, onLine),
    ]);
    if (code !== 0 || signal.aborted)
      throw new Error(`It ended with ${endedBy ?? `exit code ${code}`}.${tail}`);
  } finally {
    clearInterval(flusher);
    signal.removeEventListener("abort", stop);
    await writer.flush();
  }
}
