import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseYamlFile, type YamlFile } from "../../functions/config/yaml-file.ts";
import { UsageError } from "../../functions/lib/errors.ts";
import { suggestion } from "../../functions/lib/text.ts";
import { type Scenario, scenarioSchema } from "../../functions/simulation/scenario.ts";
import { packageFile } from "./package-files.ts";
import { readUserFile } from "./project.ts";

const builtInFolder = (): string => packageFile("cli/local/scenarios");

export function builtInScenarios(): string[] {
  return readdirSync(builtInFolder()).map((file) => file.replace(/\.yml$/, ""));
}

export function readScenario(nameOrFile: string, cwd: string): YamlFile<Scenario> {
  const known = builtInScenarios();
  const path = known.includes(nameOrFile)
    ? join(builtInFolder(), `${nameOrFile}.yml`)
    : resolve(cwd, nameOrFile);
  if (!existsSync(path)) {
    throw new UsageError(
      `${nameOrFile} is neither a file nor a built-in scenario.${suggestion(nameOrFile, known, 4)} Built in: ${known.join(", ")}.`,
    );
  }
  return parseYamlFile(nameOrFile, readUserFile(path), scenarioSchema);
}
