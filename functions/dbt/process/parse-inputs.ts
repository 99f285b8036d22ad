// Everything that dbt's parse depends on, as one digest. dbt checks its own version, and parses afresh when that differs.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseDocument } from "yaml";
import type { DbtCommand, Workspace } from "../../ports/dbt.ts";
import { findDotenv, findProfilesDir } from "../environment/files.ts";
import { READS_CLOCK } from "../manifest.ts";

const ROOT_FILES =
  /^(dbt_project|packages|dependencies|package-lock|selectors|vars|catalogs)\.yml$|^\.dbtignore$/;
const PARSED_FILES = /\.(sql|ya?ml|py|js|csv|md)(\.(j2|jinja2?))?$/i;
const DEFAULT_PATHS = {
  "model-paths": "models",
  "seed-paths": "seeds",
  "test-paths": "tests",
  "analysis-paths": "analyses",
  "macro-paths": "macros",
  "snapshot-paths": "snapshots",
  "function-paths": "functions",
  "docs-paths": [],
};
const READS_COMMAND = /flags\.(WHICH|FULL_REFRESH|EMPTY)|invocation_args_dict|should_full_refresh/;
const OVERRIDES = /^(--vars|--profile|--target|-t|--full-refresh|-f)(=|$)/;
/** Past this, dbt itself doesn't read a seed to parse it. */
const MAX_SEED_BYTES = 2 ** 20;

const statOf = (path: string): ReturnType<typeof statSync> => statSync(path, { throwIfNoEntry: false });
const entriesOf = (folder: string): string[] =>
  statOf(folder)?.isDirectory() ? readdirSync(folder).sort() : [];

/** The content of dbt_project.yml, with its Jinja unrendered. */
export function projectSettings(projectDir: string): Record<string, unknown> {
  const path = join(projectDir, "dbt_project.yml");
  const text = statOf(path) ? readFileSync(path, "utf8") : "";
  const document = parseDocument(text, { merge: true, uniqueKeys: false, logLevel: "silent" });
  return Object(document.toJS({ maxAliasCount: 10_000 }));
}

/** `seen` holds real paths, since a local package is a link, and may lead back to the project. */
function filesUnder(path: string, seen: Set<string>): string[] {
  if (!statOf(path)?.isDirectory()) return PARSED_FILES.test(path) && statOf(path) ? [path] : [];
  if (seen.size === seen.add(realpathSync(path)).size) return [];
  return entriesOf(path)
    .filter((name) => !name.startsWith("."))
    .flatMap((name) => filesUnder(join(path, name), seen));
}

export function filesOfProject(dir: string, seen: Set<string>): string[] {
  const settings = projectSettings(dir);
  const folders = Object.entries(DEFAULT_PATHS).flatMap(([key, fallback]) => settings[key] ?? fallback);
  return [
    ...entriesOf(dir).flatMap((name) => (ROOT_FILES.test(name) ? join(dir, name) : [])),
    ...folders.flatMap((folder) => filesUnder(resolve(dir, String(folder)), seen)),
  ];
}

export function digestOfParseInputs(workspace: Workspace, command: DbtCommand): string {
  const { projectDir, env, executable, profile, target, threads, fullRefresh, vars } = workspace;
  const seen = new Set<string>();
  const own = [
    join(findProfilesDir(workspace), "profiles.yml"),
    ...[findDotenv(projectDir) ?? []].flat(),
    ...filesOfProject(projectDir, seen),
  ];
  const installed = resolve(
    projectDir,
    String(projectSettings(projectDir)["packages-install-path"] ?? "dbt_packages"),
  );
  const packaged = entriesOf(installed).flatMap((name) =>
    statOf(join(installed, name))?.isDirectory() ? filesOfProject(join(installed, name), seen) : [],
  );

  const hash = createHash("sha256");
  const named = new Set(JSON.stringify(vars).match(/\w+/g));
  let [readsClock, readsCommand] = [false, false];
  for (const [index, path] of [...own, ...packaged].entries()) {
    const { size } = statSync(path);
    const isSeed = path.endsWith(".csv");
    const content = isSeed && size > MAX_SEED_BYTES ? Buffer.alloc(0) : readFileSync(path);
    hash.update(`${path}\0${size}\0`).update(content);
    if (isSeed) continue;
    const text = content.toString();
    for (const [, word = ""] of text.matchAll(/["'](\w+)(?=\\?["'])/g)) named.add(word);
    // Large packages mention these in macros that few projects call. Planning looks at those that are called.
    readsClock ||= index < own.length && READS_CLOCK.test(text);
    readsCommand ||= index < own.length && READS_COMMAND.test(text);
  }
  // The rest of the environment differs in every job. Only the profile may read a secret, and dbt checks the connection.
  const variables = Object.keys(env)
    .filter((name) => (named.has(name) || name.startsWith("DBT_")) && !name.startsWith("DBT_ENV_SECRET"))
    .sort()
    .map((name) => [name, env[name]]);
  const args = command.kind === "custom" ? command.args : [];
  const ofCommand = readsCommand || args.some((arg) => OVERRIDES.test(arg)) ? [command.kind, args] : null;
  const settings = [
    projectDir,
    executable,
    profile,
    target,
    threads,
    fullRefresh,
    vars,
    variables,
    ofCommand,
  ];
  return hash
    .update(JSON.stringify([settings, readsClock && env.SUNUP_SCHEDULED_AT]))
    .digest("hex")
    .slice(0, 32);
}
