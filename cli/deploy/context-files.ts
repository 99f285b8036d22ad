// Chooses which of the user's files enter the image.
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, sep } from "node:path";
import ignore, { type Ignore } from "ignore";
import { UsageError } from "../../functions/lib/errors.ts";
import { formatNumber } from "../../functions/lib/text.ts";

const MAX_FILES = 50_000;
const MAX_MEGABYTES = 500;
const MAX_KEY_FILE_BYTES = 64 * 1024;

/** No ignore file can bring these back. */
const NEVER = ignore().add([
  ...[".git", ".sunup", "node_modules", "__pycache__", ".DS_Store", "*.duckdb", "*.duckdb.wal", ".user.yml"],
  ...[".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".git-credentials"],
  ...[
    ".pgpass",
    "pgpass.conf",
    ".pg_service.conf",
    ".my.cnf",
    ".databrickscfg",
    ".snowsql",
    ".boto",
    ".s3cfg",
  ],
  ...[".ssh", ".aws", ".terraform", "*.tfstate", "*.tfstate.*", "*.p12", "*.pfx", "gha-creds-*.json"],
]);
const CREDENTIAL =
  /-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\\n|\s)+[\w+/]{8}|"type": *"(?:authorized_user|external_account)"/;
/** Also a copy, such as profiles.yml.bak or profiles_old.yml. */
const PROFILES_NAME = /profiles.*\.ya?ml/i;
const PROFILE_TARGETS = /[\s{,]["']?outputs["']? *:/;
/** A list that only a file of dbt's properties has at its top level. */
const DBT_PROPERTIES =
  /^["']?(?:models|sources|seeds|snapshots|analyses|macros|exposures|groups|functions|metrics|semantic_models|saved_queries|unit_tests|data_tests)["']? *:(?:\s|#.*\n)*[-[]/m;

interface IgnoreRules {
  folder: string;
  patterns: Ignore;
}

interface ContextFiles {
  files: string[];
  /** Left out because of what they hold. */
  credentials: string[];
}

function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

export function commonFolder(first: string, ...others: string[]): string {
  return others.every((other) => isInside(first, other)) || first === dirname(first)
    ? first
    : commonFolder(dirname(first), ...others);
}

function rulesIn(folder: string): IgnoreRules[] {
  const file = join(folder, ".gitignore");
  return existsSync(file)
    ? [{ folder, patterns: ignore({ ignorecase: false }).add(readFileSync(file, "utf8")) }]
    : [];
}

/** The rules of the folders above, up to the repository's root; undefined outside a repository. */
function inheritedRules(folder: string): IgnoreRules[] | undefined {
  if (existsSync(join(folder, ".git"))) return [];
  const parent = dirname(folder);
  const above = parent === folder ? undefined : inheritedRules(parent);
  return above && [...above, ...rulesIn(parent)];
}

/** As in git, the last rule that matches decides. */
function isIgnored(path: string, isFolder: boolean, rules: IgnoreRules[]): boolean {
  return rules.reduce((verdict, { folder, patterns }) => {
    if (!isInside(folder, path)) return verdict;
    const { ignored, unignored } = patterns.test(
      relative(folder, path).replaceAll(sep, "/") + (isFolder ? "/" : ""),
    );
    return ignored || (verdict && !unignored);
  }, false);
}

/** The image gets a profile of its own. But models/profiles.yml may hold the tests of a model named profiles. */
function isProfilesFile(path: string): boolean {
  const name = basename(path);
  if (!PROFILES_NAME.test(name)) return false;
  const text = readFileSync(path, "utf8").trimStart();
  return !DBT_PROPERTIES.test(text) && (name === "profiles.yml" || PROFILE_TARGETS.test(text));
}

/** `roots` are real paths. `exclude` is relative to the first of them, and `generated` lists dbt's own folders. */
export function listContext(roots: string[], exclude: string[], generated: string[]): ContextFiles {
  const found = new Set<string>();
  const credentials = new Set<string>();
  const excluded = [{ folder: roots[0] ?? "", patterns: ignore({ ignorecase: false }).add(exclude) }];
  let bytes = 0;

  function addFile(path: string, size: number): void {
    if (found.has(path)) return;
    if (size <= MAX_KEY_FILE_BYTES && CREDENTIAL.test(readFileSync(path, "utf8"))) {
      credentials.add(path);
      return;
    }
    found.add(path);
    bytes += size;
    if (found.size > MAX_FILES || bytes > MAX_MEGABYTES * 2 ** 20) {
      throw new UsageError(
        `The image would hold over ${formatNumber(MAX_FILES)} files or ${MAX_MEGABYTES} MB, counting up to ${path}. ` +
          "Leave some out with cloud.image.exclude.",
      );
    }
  }

  function walk(folder: string, outerRules: IgnoreRules[], ancestors: string[]): void {
    const rules = [...outerRules, ...rulesIn(folder)];
    for (const name of readdirSync(folder).sort()) {
      const path = join(folder, name);
      const stats = statSync(path, { throwIfNoEntry: false });
      if (!stats || NEVER.ignores(name) || generated.includes(path) || roots.includes(path)) continue;
      if (isIgnored(path, stats.isDirectory(), [...rules, ...excluded])) continue;
      if (stats.isDirectory() && ["pyvenv.cfg", "conda-meta"].some((mark) => existsSync(join(path, mark))))
        continue;
      const real = realpathSync(path);
      if (stats.isFile() && [path, real].some(isProfilesFile)) continue;
      const home = roots.find((root) => isInside(root, real));
      if (!home) {
        throw new UsageError(
          `${path} links to ${real}, outside the image's folders. Widen cloud.image.context, or add the link to cloud.image.exclude.`,
        );
      }
      if (real !== home && NEVER.ignores(relative(home, real).replaceAll(sep, "/"))) continue;
      if (stats.isFile()) addFile(path, stats.size);
      else if (stats.isDirectory() && !ancestors.includes(real)) walk(path, rules, [...ancestors, real]);
    }
  }

  for (const root of new Set(roots)) {
    // A folder that the config names is wanted, even where a repository above ignores all of it.
    const inherited = (inheritedRules(root) ?? []).filter((rule) => !isIgnored(root, true, [rule]));
    walk(root, inherited, [root]);
  }
  return { files: [...found], credentials: [...credentials] };
}
