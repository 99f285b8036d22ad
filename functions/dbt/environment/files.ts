// The files that decide dbt's connection, found as dbt finds them.
import { existsSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import type { Env } from "../../lib/env.ts";
import { UsageError } from "../../lib/errors.ts";

export const MAX_SETTINGS_BYTES = 1024 * 1024;

export interface ProfilePlace {
  projectDir: string;
  profilesDir?: string;
  env: Env;
}

function isSmallFile(path: string): boolean {
  if (!existsSync(path)) return false;
  const stats = statSync(path);
  return stats.isFile() && stats.size <= MAX_SETTINGS_BYTES;
}

/** Empty when there is no such file, or it can't be read. */
export function textOrEmpty(path: string): string {
  try {
    return isSmallFile(path) ? readFileSync(path, "utf8") : "";
  } catch {
    return "";
  }
}

export function dbtVariable(env: Env, name: string): string | undefined {
  return env[`DBT_ENGINE_${name}`] || env[`DBT_${name}`] || undefined;
}

/** dbt runs in the project's folder, so that is its first guess and the base of a relative path. */
function profileFolders({ projectDir, profilesDir, env }: ProfilePlace): string[] {
  const given = profilesDir ?? dbtVariable(env, "PROFILES_DIR");
  return given ? [resolve(projectDir, given)] : [resolve(projectDir), join(env.HOME || homedir(), ".dbt")];
}

/** Empty when sunup can't see the profile. */
export function profilesText(place: ProfilePlace): string {
  const files = profileFolders(place).map((folder) => join(folder, "profiles.yml"));
  return textOrEmpty(files.find(existsSync) ?? "");
}

export function findProfilesDir(place: ProfilePlace): string {
  const folders = profileFolders(place);
  const found = folders.find((folder) => existsSync(join(folder, "profiles.yml")));
  if (found) return found;
  const misnamed = folders.map((folder) => join(folder, "profiles.yaml")).find(existsSync);
  const advice = misnamed
    ? `dbt reads only that name, so rename ${misnamed}.`
    : "Set dbt.profiles_dir to the folder that holds it.";
  const origin =
    !place.profilesDir && dbtVariable(place.env, "PROFILES_DIR") ? " (from DBT_PROFILES_DIR)" : "";
  throw new UsageError(`There is no profiles.yml in ${folders.join(" or ")}${origin}. ${advice}`);
}

/** The nearest .env, in this folder or above it. dbt loads it from 1.12 on. */
export function findDotenv(folder: string): string | undefined {
  const path = join(folder, ".env");
  if (isSmallFile(path)) return path;
  return dirname(folder) === folder ? undefined : findDotenv(dirname(folder));
}

/** The text of dbt's executable, when that is a shell script. */
export function wrapperScript(executable: string, env: Env): string {
  const places = executable.includes("/")
    ? [executable]
    : (env.PATH ?? "").split(delimiter).map((folder) => join(folder, executable));
  const text = textOrEmpty(places.find(existsSync) ?? "");
  return /^#!.*sh\b/.test(text) && !/^#!.*python/.test(text) ? text : "";
}
