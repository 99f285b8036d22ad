// The user's sunup.yml, and the dbt project that it points to.
import { createHash } from "node:crypto";
import { accessSync, constants, existsSync, readFileSync, statSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import type { DbtConfig } from "../../functions/config/dbt.ts";
import type { Release } from "../../functions/config/release.ts";
import { type Config, configSchema } from "../../functions/config/schema.ts";
import type { RunTime } from "../../functions/config/vars.ts";
import { MAX_YAML_BYTES, parseYamlFile } from "../../functions/config/yaml-file.ts";
import type { Profile } from "../../functions/dbt/profile.ts";
import { dbtExecutable, workspaceOf } from "../../functions/dbt/workspace.ts";
import type { Env } from "../../functions/lib/env.ts";
import { messageOf, UsageError } from "../../functions/lib/errors.ts";

export interface Project {
  configFile: string;
  configDir: string;
  config: Config;
  release: Release;
}

export const CONFIG_NAMES = ["sunup.yml", "sunup.yaml"];

/** The nearest config in this folder or above it. */
export function findConfigFile(startDir: string): string {
  for (let folder = resolve(startDir); ; folder = dirname(folder)) {
    const [file, twin] = CONFIG_NAMES.map((name) => join(folder, name)).filter((path) => existsSync(path));
    if (twin) throw new UsageError(`Both ${file} and ${twin} exist. Remove one, or choose with --config.`);
    if (file) return file;
    if (folder === dirname(folder)) {
      throw new UsageError(
        `There is no sunup.yml in ${startDir} or above it. Run sunup init, or give --config FILE.`,
      );
    }
  }
}

export function readUserFile(path: string): string {
  if (!existsSync(path) || !statSync(path).isFile()) throw new UsageError(`There is no file ${path}.`);
  if (statSync(path).size > MAX_YAML_BYTES)
    throw new UsageError(`${path} is larger than the limit of ${MAX_YAML_BYTES / 1024} KB.`);
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    throw new UsageError(`Can't read ${path}: ${messageOf(error)}`);
  }
}

export function loadProject(configFile: string): Project {
  const { raw, value: config } = parseYamlFile(configFile, readUserFile(configFile), configSchema);
  const id = `local-${createHash("sha256").update(JSON.stringify(raw)).digest("hex").slice(0, 12)}`;
  const release = { id, job_name: "local", commit: null, config: raw };
  return { configFile: resolve(configFile), configDir: dirname(resolve(configFile)), config, release };
}

/** The file as it is now, for a process that outlives edits to it. */
export function reloadProject({ configFile, config }: Project): Project {
  const project = loadProject(configFile);
  // Whether a laptop may speak for the team was decided when the process began.
  if (!project.config.cloud !== !config.cloud)
    throw new UsageError(`The cloud section of ${configFile} was added or removed. Start sunup serve again.`);
  return project;
}

/** The profile as dbt would see it for a run at this time. */
export async function profileOf(
  settings: DbtConfig,
  configDir: string,
  env: Env,
  time: RunTime,
): Promise<Profile> {
  const { resolveProfile } = await import("../../functions/dbt/profile.ts");
  return resolveProfile(workspaceOf(settings, time, { configDir, env }));
}

export function timeAt(nowMs: number): RunTime {
  const scheduled_at = new Date(nowMs).toISOString();
  return { scheduled_at, run_date: scheduled_at.slice(0, 10) };
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Throws UsageError unless dbt, its project and its profile are all there. */
export async function requireDbt(
  { config, configDir, configFile }: Project,
  env: Env,
  nowMs: number,
): Promise<Profile> {
  const executable = dbtExecutable(config.dbt, configDir, env);
  const places = executable.includes("/")
    ? [executable]
    : (env.PATH ?? "").split(delimiter).map((folder) => join(folder, executable));
  if (!places.some(isExecutable)) {
    const where = executable.includes("/") ? `at ${executable}` : `on PATH (as ${executable})`;
    throw new UsageError(
      `There is no dbt ${where}. Install dbt, or set dbt.executable in ${configFile}, or $SUNUP_DBT.`,
    );
  }
  const profile = await profileOf(config.dbt, configDir, env, timeAt(nowMs));
  // Models may be built in an attached file. Planning sees whether they are.
  if (!profile.connection.attach) (await import("../../functions/dbt/profile.ts")).refuseInMemory(profile);
  return profile;
}
