// Finds the profile and target that dbt will use, so that sunup queries the same warehouse.
import { existsSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { parseDocument } from "yaml";
import { messageOf, UsageError } from "../lib/errors.ts";
import { listSome, suggestion } from "../lib/text.ts";
import { type JinjaInputs, renderJinja } from "./profile-jinja.ts";

export interface ProfileSettings extends JinjaInputs {
  projectDir: string;
  profilesDir?: string;
  profile?: string;
  target?: string;
}

export interface Profile {
  name: string;
  target: string;
  /** The dbt adapter, such as `duckdb` or `bigquery`. */
  type: string;
  profilesDir: string;
  /** The target's rendered fields. They can hold secrets: never store or print them. */
  connection: Record<string, unknown>;
  /** Why a field is absent from `connection`, by its dotted path. It matters only once the field is needed. */
  unrendered: Record<string, string>;
}

type Mapping = Record<string, unknown>;

const MAX_FILE_BYTES = 1024 * 1024;

export async function resolveProfile(settings: ProfileSettings): Promise<Profile> {
  const { env, projectDir } = settings;
  const projectFile = join(projectDir, "dbt_project.yml");
  if (!existsSync(projectFile)) {
    throw new UsageError(`There is no ${projectFile}. Set dbt.project_dir to the folder that holds it.`);
  }
  const project = await readYaml(projectFile);
  const profilesDir = findProfilesDir(settings);
  const file = join(profilesDir, "profiles.yml");
  const { config: _dbtFlags, ...profiles } = await readYaml(file);

  const renderName = (value: unknown, place: string): string | undefined => {
    if (value === undefined || value === null) return undefined;
    const rendered = renderJinja(String(value), settings);
    if ("problem" in rendered) throw new UsageError(`${place} ${rendered.problem}.`);
    return String(rendered.value);
  };

  const name =
    settings.profile ??
    dbtVariable(env, "PROFILE") ??
    renderName(project.profile, `profile in ${projectFile}`);
  if (!name) throw new UsageError(`${projectFile} names no profile. Add profile: there, or set dbt.profile.`);
  const profile = choose(profiles, name, "profile", file);

  const target =
    settings.target ??
    dbtVariable(env, "TARGET") ??
    renderName(profile.target, `${name}.target in ${file}`) ??
    "default";
  const outputs = isMapping(profile.outputs) ? profile.outputs : {};
  const output = choose(outputs, target, "target", `The profile ${name} in ${file}`);

  const unrendered: Record<string, string> = {};
  const connection = renderTree(output, [], settings, unrendered) as Mapping;
  const resolved = { name, target, type: "", profilesDir, connection, unrendered };
  const type = profileText(resolved, "type");
  if (!type) throw new UsageError(`${describeTarget(resolved)} has no type, such as bigquery or duckdb.`);
  return { ...resolved, type };
}

export function describeTarget({ name, target, profilesDir }: Profile): string {
  return `The target ${name}.${target} in ${join(profilesDir, "profiles.yml")}`;
}

/** A field that sunup itself needs, under any of its spellings. Throws when it could not be rendered. */
export function profileField(profile: Profile, ...spellings: string[]): unknown {
  for (const [path, problem] of Object.entries(profile.unrendered)) {
    if (spellings.includes(path.replace(/\..*/, ""))) {
      throw new UsageError(`${describeTarget(profile)}: ${path} ${problem}.`);
    }
  }
  return spellings.map((key) => profile.connection[key]).find((value) => value != null && value !== "");
}

export function profileText(profile: Profile, ...spellings: string[]): string | undefined {
  return profileField(profile, ...spellings)?.toString();
}

export function refuseInMemory(profile: Profile): void {
  if (profile.type !== "duckdb" || profile.unrendered.path) return;
  if (!(profileText(profile, "path") ?? ":memory:").startsWith(":memory:")) return;
  throw new UsageError(
    `${describeTarget(profile)} is an in-memory DuckDB. A run starts dbt several times, and each would lose ` +
      "the tables of the last. Give the target a file, such as path: warehouse.duckdb.",
  );
}

export function isMapping(value: unknown): value is Mapping {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function dbtVariable(env: JinjaInputs["env"], name: string): string | undefined {
  return env[`DBT_ENGINE_${name}`] || env[`DBT_${name}`] || undefined;
}

export function findProfilesDir({ projectDir, profilesDir, env }: ProfileSettings): string {
  const given = profilesDir ?? dbtVariable(env, "PROFILES_DIR");
  // dbt runs in the project's folder, so that is its first guess and the base of a relative path.
  const folders = given
    ? [resolve(projectDir, given)]
    : [resolve(projectDir), join(env.HOME || homedir(), ".dbt")];
  const found = folders.find((folder) => existsSync(join(folder, "profiles.yml")));
  if (found) return found;
  const misnamed = folders.map((folder) => join(folder, "profiles.yaml")).find(existsSync);
  const advice = misnamed
    ? `dbt reads only that name, so rename ${misnamed}.`
    : "Set dbt.profiles_dir to the folder that holds it.";
  const origin = given && !profilesDir ? " (from DBT_PROFILES_DIR)" : "";
  throw new UsageError(`There is no profiles.yml in ${folders.join(" or ")}${origin}. ${advice}`);
}

async function readYaml(file: string): Promise<Mapping> {
  let source: string;
  try {
    if ((await stat(file)).size > MAX_FILE_BYTES) throw new Error("it is over the limit of 1 MiB");
    source = await readFile(file, "utf8");
  } catch (error) {
    throw new UsageError(`Cannot read ${file}: ${messageOf(error)}.`);
  }
  // The parser's own messages quote the text, which may be a password.
  const document = parseDocument(source, { merge: true, uniqueKeys: false, logLevel: "error" });
  const [fault] = document.errors;
  if (fault) {
    const kind = fault.code.toLowerCase().replaceAll("_", " ");
    throw new UsageError(`${file} is not valid YAML at line ${fault.linePos?.[0].line} (${kind}).`);
  }
  let content: unknown;
  try {
    content = document.toJS({ maxAliasCount: 10_000 });
  } catch {
    throw new UsageError(
      `${file} has an alias (*name) that cannot be expanded. Quote a value that starts with *.`,
    );
  }
  return isMapping(content) ? content : {};
}

function choose(entries: Mapping, key: string, noun: string, owner: string): Mapping {
  const entry = Object.hasOwn(entries, key) ? entries[key] : undefined;
  if (isMapping(entry)) return entry;
  const names = Object.keys(entries).filter((name) => isMapping(entries[name]));
  const existing = names.length > 0 ? `It has: ${listSome(names, 20)}.` : "It has none.";
  throw new UsageError(`${owner} has no ${noun} "${key}". ${existing}${suggestion(key, names)}`);
}

function renderTree(
  value: unknown,
  path: string[],
  inputs: JinjaInputs,
  unrendered: Record<string, string>,
): unknown {
  const child = (item: unknown, key: string | number): unknown =>
    renderTree(item, [...path, String(key)], inputs, unrendered);
  if (Array.isArray(value)) return value.map(child);
  if (isMapping(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, child(item, key)]));
  }
  if (typeof value !== "string") return value;
  const rendered = renderJinja(value, inputs);
  if ("value" in rendered) return rendered.value;
  unrendered[path.join(".")] = rendered.problem;
  return undefined;
}
