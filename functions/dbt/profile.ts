// Finds the profile and target that dbt will use, so that sunup queries the same warehouse.
import { existsSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { parseDocument, visit } from "yaml";
import { messageOf, UsageError } from "../lib/errors.ts";
import { listSome, suggestion } from "../lib/text.ts";
import { askDbtForTarget, type RenderedTarget } from "./environment/ask-dbt.ts";
import {
  dbtVariable,
  findDotenv,
  findProfilesDir,
  MAX_SETTINGS_BYTES,
  textOrEmpty,
  wrapperScript,
} from "./environment/files.ts";
import { NEEDS_DBT } from "./environment/jinja-expression.ts";
import { type JinjaInputs, renderJinja } from "./profile-jinja.ts";

export interface ProfileSettings extends JinjaInputs {
  /** The dbt that will read the profile. Without one, only what is certain is rendered, and no .env is read. */
  executable?: string;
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

/** dbt reads YAML 1.1, in which 010 is 8, 1_000 and 1:30 are numbers, and 1e3 is text. */
const AMBIGUOUS_NUMBER = /^[-+]?(\d[\d_]*(:[0-5]?\d)+|\d+_[\d_]*|0b[01_]+|0x[\da-f_]+)(\.[\d_]*)?$/i;
const PLAIN_NUMBER = /^-?(0|[1-9]\d{0,14})(\.\d*[1-9])?$/;
const AMBIGUOUS = Symbol("ambiguous");
const NEEDS_QUOTES = "is a number that dbt may read differently, unless it is in quotes";
/** A script that may choose the profile with a flag, or take variables from elsewhere. */
const WRAPPER_DECIDES =
  /--(target|profile|profiles-dir|vars)[\s=]|(^|[\s;&])(source|\.|eval) |--env-file|\bdotenv\b/;

/** Why only dbt can tell, given the variables that sunup's own reading looked at. */
function doubtOf({ executable = "", projectDir, env }: ProfileSettings, read: string[]): string | undefined {
  const wordsOf = (text: string): string[] => text.match(/\w+/g) ?? [];
  const dotenv = findDotenv(projectDir) ?? "";
  const fromDotenv = wordsOf(textOrEmpty(dotenv)).find(
    (name) => read.includes(name) && env[name] === undefined,
  );
  if (fromDotenv) return `${dotenv} sets ${fromDotenv}, which only some versions of dbt read there`;
  const recent = read.find((name) => name.startsWith("DBT_ENGINE_") && env[name]);
  if (recent) return `only some versions of dbt read ${recent}`;
  const script = wrapperScript(executable, env).replace(/^\s*#.*/gm, "");
  const setsOne = [...script.matchAll(/(\w+)=/g)].some(([, name = ""]) => read.includes(name));
  return setsOne || WRAPPER_DECIDES.test(script) ? `${executable} is a script that may change it` : undefined;
}

/** A plain profile is read here, at once. For any other, dbt is asked. */
export async function resolveProfile(settings: ProfileSettings): Promise<Profile> {
  const { executable, projectDir, vars = {} } = settings;
  const projectFile = join(projectDir, "dbt_project.yml");
  if (!existsSync(projectFile)) {
    throw new UsageError(`There is no ${projectFile}. Set dbt.project_dir to the folder that holds it.`);
  }
  const read: string[] = [];
  const env = new Proxy(settings.env, {
    get(variables, name: string) {
      read.push(name);
      return Object.hasOwn(variables, name) ? variables[name] : undefined;
    },
  });
  const own = await readTarget({ ...settings, env }, projectFile).catch((error) => {
    if (error instanceof UsageError) return error;
    throw error;
  });
  if (executable) {
    const doubt = doubtOf(settings, read);
    const problems = own instanceof UsageError ? [own.message] : Object.values(own.unrendered);
    if (doubt || problems.some((problem) => problem.includes(NEEDS_DBT) || problem.includes(NEEDS_QUOTES))) {
      const answer = await askDbtForTarget({ ...settings, executable, vars, fullRefresh: false });
      if (answer) return withType(answer);
      if (doubt && !(own instanceof UsageError)) {
        throw new UsageError(
          `sunup can't tell which warehouse dbt uses: ${doubt}, and dbt did not say. Run dbt debug in ${projectDir}.`,
        );
      }
    }
  }
  if (own instanceof UsageError) throw own;
  return withType(own);
}

function withType(target: RenderedTarget): Profile {
  const profile = { ...target, type: "" };
  const type = profileText(profile, "type");
  if (!type) throw new UsageError(`${describeTarget(profile)} has no type, such as bigquery or duckdb.`);
  return { ...profile, type };
}

async function readTarget(settings: ProfileSettings, projectFile: string): Promise<RenderedTarget> {
  const { env } = settings;
  const project = await readYaml(projectFile);
  const profilesDir = findProfilesDir(settings);
  const file = join(profilesDir, "profiles.yml");
  const { config: _dbtFlags, ...profiles } = await readYaml(file);

  const renderName = (value: unknown, place: string): string | undefined => {
    if (value === undefined || value === null) return undefined;
    if (value === AMBIGUOUS) throw new UsageError(`${place} ${NEEDS_QUOTES}.`);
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
  return { name, target, profilesDir, connection, unrendered };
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

async function readYaml(file: string): Promise<Mapping> {
  let source: string;
  try {
    if ((await stat(file)).size > MAX_SETTINGS_BYTES) throw new Error("it is over the limit of 1 MiB");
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
  visit(document, {
    Scalar(role, node) {
      const { type, source: text = "", value } = node;
      if (role === "key" || type !== "PLAIN" || node.tag) return;
      if (/^([Yy]es|YES|[Oo]n|ON|[Nn]o|NO|[Oo]ff|OFF)$/.test(text)) node.value = /^(yes|on)$/i.test(text);
      else if (typeof value === "number" ? !PLAIN_NUMBER.test(text) : AMBIGUOUS_NUMBER.test(text))
        node.value = AMBIGUOUS;
    },
  });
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
  if (typeof value !== "string" && value !== AMBIGUOUS) return value;
  const rendered = typeof value === "string" ? renderJinja(value, inputs) : { problem: NEEDS_QUOTES };
  if ("value" in rendered) return rendered.value;
  unrendered[path.join(".")] = rendered.problem;
  return undefined;
}
