import { realpathSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { type CloudConfig, cloudSchema } from "../../functions/config/cloud.ts";
import type { Variables } from "../../functions/gcp/environment.ts";
import { readYamlMapping } from "./dbt-project.ts";

/** What deploy reads from sunup.yml. Paths are real and absolute. */
export interface DeployProject {
  configFile: string;
  /** As parsed, with no defaults filled in. */
  document: Record<string, unknown>;
  cloud: CloudConfig;
  dbt: { projectDir: string; profilesDir?: string; profile?: string; env: Record<string, string> };
  /** The variables of the machine that deploys. */
  env: Variables;
}

export async function readDeployProject(file: string, env: Variables): Promise<DeployProject> {
  const configFile = realpathSync(file);
  const document = readYamlMapping(configFile);
  const dbt = document.dbt as {
    project_dir: string;
    profiles_dir?: string;
    profile?: string;
    env?: Record<string, string>;
  };
  const path = (given: string): string => realpathSync(resolve(dirname(configFile), given));
  return {
    configFile,
    document,
    cloud: cloudSchema.parse(document.cloud),
    dbt: {
      projectDir: path(dbt.project_dir),
      profilesDir: dbt.profiles_dir && path(dbt.profiles_dir),
      profile: dbt.profile,
      env: dbt.env ?? {},
    },
    env,
  };
}
