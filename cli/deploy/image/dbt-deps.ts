// What `dbt deps` needs in the image's build, and what can't work there.
import { join } from "node:path";
import { fillVars, type RunTime } from "../../../functions/config/vars.ts";
import { textOrEmpty } from "../../../functions/dbt/environment/files.ts";
import { fillSecrets, variablesReadIn } from "../../../functions/dbt/environment/secrets.ts";
import { isMapping } from "../../../functions/dbt/profile.ts";
import { shellLine } from "../../../functions/lib/text.ts";
import { timeAt } from "../../local/project.ts";
import { packagesOf, readYamlMapping } from "../dbt-project.ts";
import type { DeployProject } from "../project.ts";

/** Stands for a secret's value. A number, so that it passes as_number. */
export const SECRET_PLACEHOLDER = "5552368017";
const SSH_ADDRESS = /^(?:(?:git\+)?ssh:\/\/|[\w.-]+@[\w.-]+:)/;
const REQUIRED_VARIABLE = /env_var\(\s*\\?["'](\w+)\\?["']\s*\)/g;

/** The variables that dbt has in the cloud at this time, with a placeholder for each secret. */
export function cloudDbtEnv(
  { cloud, config }: DeployProject,
  time: RunTime = timeAt(0),
): Record<string, string> {
  const secrets = Object.fromEntries(Object.keys(cloud.secrets).map((name) => [name, SECRET_PLACEHOLDER]));
  const given = { ...cloud.env, ...secrets };
  return {
    ...given,
    ...fillSecrets(fillVars(config.dbt.env, time), given),
    SUNUP_RUN_DATE: time.run_date,
    SUNUP_SCHEDULED_AT: time.scheduled_at,
  };
}

/** dbt renders dbt_project.yml before it installs anything, so the build needs what a run has. */
export function buildEnvScript(project: DeployProject): string {
  const { cloud, config, dbt } = project;
  const vars = Object.assign({}, ...config.jobs.map((job) => fillVars(job.vars, timeAt(0))), dbt.vars);
  const variables = { ...cloudDbtEnv(project), SUNUP_BUILD_VARS: JSON.stringify(vars) };
  // git or a proxy setting could act on a placeholder, so there is one only where dbt_project.yml reads it.
  const read = variablesReadIn(textOrEmpty(join(dbt.projectDir, "dbt_project.yml")));
  return Object.entries(variables)
    .filter(([name]) => !Object.hasOwn(cloud.image.build_secrets, name))
    .filter(([name, value]) => !value.includes(SECRET_PLACEHOLDER) || read.includes(name))
    .map(([name, value]) => `${shellLine(["export", `${name}=${value}`])}\n`)
    .join("");
}

function sshFaults(folder: string): string[] {
  const locked = readYamlMapping(join(folder, "package-lock.yml")).packages;
  const all = [...packagesOf(folder), ...(Array.isArray(locked) ? locked.filter(isMapping) : [])];
  return [...new Set(all.map(({ git }) => String(git)))]
    .filter((address) => SSH_ADDRESS.test(address))
    .map(
      (address) =>
        `The package ${address} of ${folder} is fetched over SSH, and the image's build has no SSH key. ` +
        "Write its address as https://{{ env_var('DBT_ENV_SECRET_GIT_TOKEN') }}@HOST/OWNER/REPO.git, " +
        "run dbt deps, and list that variable in cloud.image.build_secrets.",
    );
}

/** `folders` are the project's and its local packages'. */
export function packageFaults(project: DeployProject, folders: string[]): string[] {
  const { image } = project.cloud;
  // The user's own Dockerfile may bring a key, and variables.
  if (image.dockerfile) return [];
  const env = cloudDbtEnv(project);
  const read = JSON.stringify(folders.map(packagesOf)).matchAll(REQUIRED_VARIABLE);
  const missing = [...new Set([...read].map(([, name = ""]) => name))].filter(
    (name) => !image.build_secrets[name] && (env[name] ?? SECRET_PLACEHOLDER).includes(SECRET_PLACEHOLDER),
  );
  return [
    ...folders.flatMap(sshFaults),
    ...missing.map(
      (name) =>
        `A package's entry reads ${name}, which the image's build would not have. ` +
        "Add it to cloud.image.build_secrets, or to cloud.env if it is no secret.",
    ),
  ];
}
