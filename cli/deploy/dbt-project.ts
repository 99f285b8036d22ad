// What the image needs to know about the user's dbt project: its packages, and how its dbt is installed.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { parseDocument } from "yaml";
import { isMapping } from "../../functions/dbt/profile.ts";
import { UsageError } from "../../functions/lib/errors.ts";
import { LOCK_EXPORTS } from "../../infra/image.ts";

/** A lock file says more exactly what to install, so it comes first. */
const REQUIREMENT_FILES = [...Object.keys(LOCK_EXPORTS), "requirements.txt", "pyproject.toml"];
/** A requirement that is another file or a folder, in any of those formats. */
const LOCAL_REFERENCE =
  /^\s*(?:-[rcef]|--(?:requirement|constraint|editable|find-links)|\.)|file:|\b(?:path|editable|directory|workspace)"? *[=:]|type = "(?:directory|file)"/m;

export function readYamlMapping(file: string): Record<string, unknown> {
  if (!existsSync(file)) return {};
  const document = parseDocument(readFileSync(file, "utf8"), {
    merge: true,
    uniqueKeys: false,
    logLevel: "error",
  });
  const [fault] = document.errors;
  if (fault) throw new UsageError(`${file} is not valid YAML at line ${fault.linePos?.[0].line}.`);
  const content: unknown = document.toJS({ maxAliasCount: 10_000 });
  return isMapping(content) ? content : {};
}

export function packagesOf(projectDir: string): Record<string, unknown>[] {
  return ["packages.yml", "dependencies.yml"].flatMap((name) => {
    const { packages } = readYamlMapping(join(projectDir, name));
    return Array.isArray(packages) ? packages.filter(isMapping) : [];
  });
}

/** The project's folder, and those of its local packages and of theirs. */
export function projectFolders(projectDir: string): string[] {
  const folders = new Set([projectDir]);
  for (const folder of folders) {
    for (const { local } of packagesOf(folder)) {
      if (typeof local !== "string" || local.includes("{{")) continue;
      // dbt resolves every local package against the root project, whichever package names it.
      const path = resolve(projectDir, local);
      if (!existsSync(path))
        throw new UsageError(`The local package ${local} of ${folder} is not at ${path}.`);
      folders.add(realpathSync(path));
    }
  }
  return [...folders];
}

/** The folders that dbt writes. Packages that no file lists were put there by hand, and stay. */
export function generatedFolders(projectDir: string): string[] {
  const project = readYamlMapping(join(projectDir, "dbt_project.yml"));
  const packages =
    packagesOf(projectDir).length > 0 ? [project["packages-install-path"] ?? "dbt_packages"] : [];
  const folders = [project["target-path"] ?? "target", project["log-path"] ?? "logs", ...packages];
  return folders.map((folder) => resolve(projectDir, String(folder)));
}

/** The first file in these folders that installs this adapter of dbt's. */
export function findRequirements(folders: string[], adapter: string): string | undefined {
  const names = new RegExp(String.raw`^[^#\n]*dbt[-_]${adapter.replace(/\W/g, ".")}`, "im");
  return folders
    .flatMap((folder) => REQUIREMENT_FILES.map((name) => join(folder, name)))
    .find((file) => existsSync(file) && names.test(readFileSync(file, "utf8")));
}

/** The files that installing from `file` reads, or undefined when it may read any. */
export function installInputs(file: string): string[] | undefined {
  const companion = LOCK_EXPORTS[basename(file)]?.needs;
  const files = companion ? [file, join(dirname(file), companion)] : [file];
  const missing = files.find((path) => !existsSync(path));
  if (missing) throw new UsageError(`The image installs dbt from ${file}, and there is no ${missing}.`);
  return files.some((path) => LOCAL_REFERENCE.test(readFileSync(path, "utf8"))) ? undefined : files;
}
