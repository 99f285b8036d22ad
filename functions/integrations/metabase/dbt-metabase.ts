// Runs dbt-metabase, the Python program that writes dbt's docs into Metabase.
import { access, constants, mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import type { MetabaseConfig } from "../../config/integrations/metabase.ts";
import type { Env } from "../../lib/env.ts";
import { PermanentError } from "../../lib/errors.ts";
import { masker } from "../../lib/secrets.ts";
import { shorten } from "../../lib/text.ts";
import { metabaseKey } from "./client.ts";
import type { DocsManifest } from "./docs-manifest.ts";

/** Every flag can be set by an unprefixed variable such as CERT, so the program gets only these. */
const PASSED_ON = /^(PATH|LANG|LC_ALL|(HTTPS?|NO)_PROXY|REQUESTS_CA_BUNDLE|SSL_CERT_(FILE|DIR))$/i;

async function firstProgram(folders: string[], name: string): Promise<string | undefined> {
  for (const path of folders.map((folder) => join(folder, name))) {
    if (
      await access(path, constants.X_OK).then(
        () => true,
        () => false,
      )
    )
      return path;
  }
  return undefined;
}

/** Beside dbt, which is where pip puts it in dbt's virtualenv, or else on PATH. */
export async function findDbtMetabase(dbt: string, env: Env): Promise<string> {
  const onPath = (env.PATH ?? "").split(delimiter).filter(Boolean);
  const dbtPath = dbt.includes("/") ? dbt : await firstProgram(onPath, dbt);
  const beside = dbtPath
    ? [dbtPath, await realpath(dbtPath).catch(() => dbtPath)].map((path) => dirname(path))
    : [];
  const found = await firstProgram([...beside, ...onPath], "dbt-metabase");
  if (found) return found;
  throw new PermanentError(
    "The Metabase docs sync needs dbt-metabase, which is neither beside dbt nor on PATH. Run: pip install dbt-metabase",
  );
}

export interface DocsExport {
  program: string;
  manifest: DocsManifest;
  config: MetabaseConfig;
  databaseName: string;
  /** Exactly those that were matched, so that it writes to no table whose edits were not kept. */
  schemas: string[];
  env: Env;
  signal?: AbortSignal;
}

/** sunup names the missing tables and columns itself. */
const ALREADY_REPORTED = /^(Table|Field) '.*' (does not exist|not in (schema|(hidden )?table) .*)$/;

/** Its log holds warnings and errors only, and older ones are rotated into numbered files. */
async function readLog(home: string): Promise<string> {
  const read = (suffix: string): Promise<string> =>
    readFile(join(home, `.dbt-metabase/logs/dbtmetabase.log${suffix}`), "utf8").catch(() => "");
  return (await Promise.all([".3", ".2", ".1", ""].map(read))).join("");
}

function problemsIn(log: string, key: string): string[] {
  const messages = [...log.matchAll(/ — dbtmetabase\S* — (?:WARNING|ERROR) — (.+)/g)].map(
    ([, text = ""]) => text,
  );
  return [...new Set(messages)]
    .filter((text) => !ALREADY_REPORTED.test(text))
    .map((text) => shorten(masker([key])(text), 300));
}

/** Resolves when all that Metabase has a table for is written, with what dbt-metabase could not copy. */
export async function exportDocs(docs: DocsExport): Promise<string[]> {
  const { program, manifest, config, databaseName, schemas, env, signal } = docs;
  const key = metabaseKey(env);
  // It writes logs under HOME, and would read defaults from there.
  const home = await mkdtemp(join(tmpdir(), "sunup-metabase-"));
  const args = [
    "models",
    `--manifest-path=${join(home, "manifest.json")}`,
    `--metabase-url=${config.url}`,
    `--metabase-database=${databaseName}`,
    `--http-timeout=${Math.ceil(config.timeout.ms / 1000)}`,
    // With any other value, one missing table means that nothing is written.
    "--sync-timeout=0",
    ...(config.docs.schemas.length > 0 ? [`--include-schemas=${schemas.join(",")}`] : []),
  ];
  const passedOn = Object.fromEntries(Object.entries(env).filter(([name]) => PASSED_ON.test(name)));
  try {
    await writeFile(join(home, "manifest.json"), JSON.stringify(manifest));
    const { execa } = await import("execa");
    await execa(program, args, {
      env: { ...passedOn, HOME: home, METABASE_API_KEY: key },
      extendEnv: false,
      stdout: "ignore",
      cancelSignal: signal,
    });
    return problemsIn(await readLog(home), key);
  } catch (error) {
    const { stderr = "", message } = error as Error & { stderr?: string };
    const exception = stderr.trim().split("\n").at(-1) || message;
    const log = await readLog(home);
    // Raised after the last write.
    if (exception.endsWith("Non-critical errors encountered, see above")) return problemsIn(log, key);
    const said = /HTTP request failed: (.+)/.exec(log)?.[1];
    const cause = masker([key])([exception.replace(/^[\w.]+\./, ""), said].filter(Boolean).join(": "));
    throw new Error(`dbt-metabase could not write to Metabase: ${shorten(cause, 500)}`);
  } finally {
    await rm(home, { recursive: true, force: true });
  }
}
