// A model that reads a secret which dbt isn't given would fail in the cloud, or use its default in silence.
import { readFileSync } from "node:fs";
import { extname, sep } from "node:path";
import { foreignToDbt, variablesReadIn } from "../../../functions/dbt/environment/secrets.ts";
import type { DeployProject } from "../project.ts";

export function secretReadFaults({ cloud, config, dbt, env }: DeployProject, files: string[]): string[] {
  const given = [config.dbt.env, ...config.steps.map((step) => step.env ?? {})].flatMap(Object.keys);
  const withheld = foreignToDbt(Object.keys(cloud.secrets), { ...dbt, env }).filter(
    (name) => !given.includes(name),
  );
  if (withheld.length === 0) return [];
  const readers = new Map<string, string>();
  for (const file of files) {
    if (!file.startsWith(dbt.projectDir + sep) || ![".sql", ".yml", ".yaml"].includes(extname(file)))
      continue;
    for (const name of variablesReadIn(readFileSync(file, "utf8")))
      if (withheld.includes(name)) readers.set(name, file);
  }
  return [...readers].map(
    ([name, file]) =>
      `${file} reads the secret ${name}, which dbt is not given. Add this to dbt.env: ${name}: "\${${name}}"`,
  );
}
