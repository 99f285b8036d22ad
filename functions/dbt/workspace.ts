import { resolve } from "node:path";
import type { DbtConfig } from "../config/dbt.ts";
import { fillVars, type RunTime } from "../config/vars.ts";
import type { Env } from "../lib/env.ts";
import type { Workspace } from "../ports/dbt.ts";
import type { Platform } from "../ports/platform.ts";
import { fillSecrets, foreignToDbt, pipelineSecrets, without } from "./environment/secrets.ts";

/** A name is looked up on PATH. A path from sunup.yml is relative to that file. */
export function dbtExecutable({ executable }: DbtConfig, configDir: string, env: Env): string {
  if (executable) return executable.includes("/") ? resolve(configDir, executable) : executable;
  const fromEnv = env.SUNUP_DBT || "dbt";
  return fromEnv.includes("/") ? resolve(fromEnv) : fromEnv;
}

/** The workspace that sunup.yml describes, for a run at this time. */
export function workspaceOf(
  settings: DbtConfig,
  time: RunTime,
  { configDir, env }: Pick<Platform, "configDir" | "env">,
): Workspace {
  const projectDir = resolve(configDir, settings.project_dir);
  const profilesDir = settings.profiles_dir && resolve(configDir, settings.profiles_dir);
  const own = fillSecrets(fillVars(settings.env, time), env);
  const foreign = foreignToDbt(pipelineSecrets(env), { projectDir, profilesDir, env: { ...env, ...own } });
  return {
    executable: dbtExecutable(settings, configDir, env),
    projectDir,
    profilesDir,
    profile: settings.profile,
    target: settings.target,
    threads: settings.threads,
    fullRefresh: settings.full_refresh,
    vars: fillVars(settings.vars, time),
    env: {
      ...without(env, foreign),
      ...own,
      SUNUP_RUN_DATE: time.run_date,
      SUNUP_SCHEDULED_AT: time.scheduled_at,
      DO_NOT_TRACK: "1",
    },
  };
}
