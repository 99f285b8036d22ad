// Says, without starting dbt, whether a project may have changed since it was planned.
import { readFileSync } from "node:fs";
import { relative } from "node:path";
import { filesOfProject } from "../process/parse-inputs.ts";
import { digestInOrder, fileDigest } from "./digest.ts";
import { readsOf } from "./jinja-uses.ts";
import { type BuildSettings, envValues } from "./settings.ts";

/** Covers the files of the project and its packages, the vars, the target, and the environment that the files name. */
export function projectDigest({ projectDir, packageDirs, target, vars, env }: BuildSettings): string {
  const seen = new Set<string>();
  const envNames: string[] = [];
  const files = [projectDir, ...packageDirs]
    .flatMap((root) => filesOfProject(root, seen))
    .map((path) => {
      if (path.endsWith(".csv")) return [relative(projectDir, path), fileDigest(path)];
      const text = readFileSync(path, "utf8");
      if (text.includes("env_var")) envNames.push(...readsOf(text).env);
      return [relative(projectDir, path), digestInOrder(text)];
    });
  return digestInOrder([files, vars[0], target.fingerprint, envValues(envNames, env)]);
}
