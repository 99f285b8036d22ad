import { once } from "node:events";
import { resolve } from "node:path";
import type { DbtConfig } from "../../config/dbt.ts";
import { fillVars, type RunTime } from "../../config/vars.ts";
import type { Env } from "../../lib/env.ts";
import { messageOf, UsageError } from "../../lib/errors.ts";
import type { Dbt, DbtIo } from "../../ports/dbt.ts";
import { commandLine, type DbtFlags } from "./command-line.ts";
import { readLines, spawnForLines } from "./lines.ts";
import { withLessCollecting } from "./python-gc.ts";
import { signalWrapped } from "./signal-wrapped-dbt.ts";

/** Cloud Run sends SIGKILL ten seconds after SIGTERM, and progress has to be saved before that. */
const STOP_GRACE_MS = 6000;

/** A name is looked up on PATH. A path from sunup.yml is relative to that file. */
export function dbtExecutable(settings: DbtConfig, configDir: string, env: Env): string {
  const { executable } = settings;
  if (executable) return executable.includes("/") ? resolve(configDir, executable) : executable;
  const fromEnv = env.SUNUP_DBT || "dbt";
  return fromEnv.includes("/") ? resolve(fromEnv) : fromEnv;
}

export function dbtFlags(settings: DbtConfig, time: RunTime, configDir: string): DbtFlags {
  return {
    projectDir: resolve(configDir, settings.project_dir),
    profilesDir: settings.profiles_dir && resolve(configDir, settings.profiles_dir),
    profile: settings.profile,
    target: settings.target,
    threads: settings.threads,
    fullRefresh: settings.full_refresh,
    vars: fillVars(settings.vars, time),
  };
}

export function dbtEnv(settings: DbtConfig, time: RunTime, env: Env): Env {
  return {
    ...env,
    ...fillVars(settings.env, time),
    SUNUP_RUN_DATE: time.run_date,
    SUNUP_SCHEDULED_AT: time.scheduled_at,
    DO_NOT_TRACK: "1",
  };
}

export function dbtSubprocess(settings: DbtConfig, time: RunTime, configDir: string, env: Env): Dbt {
  const executable = dbtExecutable(settings, configDir, env);
  const flags = dbtFlags(settings, time, configDir);
  return {
    projectPath: flags.projectDir,
    async run(command, { targetPath, onLine, signal }) {
      const child = spawnForLines(executable, commandLine(command, flags, targetPath), {
        // A relative DuckDB path follows the working directory, not --project-dir.
        cwd: flags.projectDir,
        env: await withLessCollecting(dbtEnv(settings, time, env), command, targetPath),
      });
      await once(child, "spawn").catch((error) => {
        throw new UsageError(
          `Can't start dbt (${executable}): ${messageOf(error)}. Set dbt.executable or $SUNUP_DBT.`,
        );
      });

      let loggedPid = 0;
      const onOutput: DbtIo["onLine"] = (line) => {
        loggedPid ||= Number(/"pid":\s*(\d+)/.exec(line)?.[1] ?? 0);
        return onLine(line);
      };
      const signalDbt = (name: NodeJS.Signals): boolean =>
        signalWrapped(loggedPid, Number(child.pid), name) || child.kill(name);
      let killTimer: NodeJS.Timeout | undefined;
      const stop = (): void => {
        // dbt cancels its queries on SIGINT only. SIGTERM would end it and leave them running.
        signalDbt("SIGINT");
        killTimer = setTimeout(() => signalDbt("SIGKILL"), STOP_GRACE_MS);
      };
      if (signal.aborted) stop();
      else signal.addEventListener("abort", stop);
      try {
        const [[code, endedBy]] = await Promise.all([
          once(child, "exit"),
          readLines(child.stdout, onOutput),
          readLines(child.stderr, onLine),
        ]);
        return { code, signal: endedBy };
      } finally {
        signal.removeEventListener("abort", stop);
        clearTimeout(killTimer);
        child.kill("SIGKILL");
      }
    },
  };
}
