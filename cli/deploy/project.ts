import { existsSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import type { CloudConfig } from "../../functions/config/cloud.ts";
import type { Config } from "../../functions/config/schema.ts";
import { fillVars } from "../../functions/config/vars.ts";
import { workspaceOf } from "../../functions/dbt/workspace.ts";
import type { Env } from "../../functions/lib/env.ts";
import { UsageError } from "../../functions/lib/errors.ts";
import { loadProject, type Project, timeAt } from "../local/project.ts";

/** A project with a `cloud:` section. Paths are real and absolute. */
export interface DeployProject {
  configFile: string;
  /** sunup.yml as written, with no defaults filled in. */
  document: Record<string, unknown>;
  config: Config;
  cloud: CloudConfig;
  dbt: {
    projectDir: string;
    profilesDir?: string;
    profile?: string;
    vars: Record<string, unknown>;
    env: Record<string, string>;
  };
  /** The variables of the machine that deploys. */
  env: Env;
}

export function requireCloud({ config, configFile }: Project): CloudConfig {
  if (config.cloud) return config.cloud;
  throw new UsageError(
    `${configFile} has no cloud section. Add one, such as:\n  cloud: { project: my-project, region: us-central1 }`,
  );
}

export function deployProject(project: Project, env: Env): DeployProject {
  const { config, configDir } = project;
  const cloud = requireCloud(project);
  // A release has no run date, and its id must not change from day to day.
  const time = timeAt(0);
  const { projectDir, profilesDir, profile, vars } = workspaceOf(config.dbt, time, { configDir, env });
  if (!existsSync(join(projectDir, "dbt_project.yml"))) {
    throw new UsageError(
      `There is no dbt_project.yml in ${projectDir}. Set dbt.project_dir to the folder that holds it.`,
    );
  }
  return {
    configFile: join(realpathSync(configDir), basename(project.configFile)),
    document: project.release.config,
    config,
    cloud,
    dbt: {
      projectDir: realpathSync(projectDir),
      profilesDir,
      profile,
      vars,
      env: fillVars(config.dbt.env, time),
    },
    env,
  };
}

export function readDeployProject(configFile: string, env: Env): DeployProject {
  return deployProject(loadProject(configFile), env);
}
