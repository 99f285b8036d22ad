// Finds the dependency groups and extras that a Python project keeps dbt in.
import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { UsageError } from "../../../functions/lib/errors.ts";
import { LOCK_EXPORTS, type OptionalParts } from "../../../infra/image.ts";

const MAIN = /^(project\.dependencies$|tool\.poetry\.dependencies\.|packages\.)/;
const GROUP = /^(?:dependency-groups\.(.+)|(?:tool\.uv\.)?(dev)-(?:dependencies$|packages\.))/;
const EXTRA = /^(?:project\.optional-dependencies|tool\.poetry\.extras)\.(.+)/;
const POETRY_GROUP = /^tool\.poetry\.(group\.|dev-dependencies\.)/;

/** The dotted keys under which this TOML names a package. The build checks what this may miss. */
function keysNaming(toml: string, name: string): string[] {
  const pattern = new RegExp(`(^\\s*|["'])${name.replace(/[\W_]/g, "[-_.]")}(?![\\w-])`, "i");
  const keys: string[] = [];
  let [table, key] = ["", ""];
  for (const line of toml.split("\n").map((each) => each.replace(/(^|\s)#.*/s, ""))) {
    table = /^\s*\[+([^\]]+)\]+\s*$/.exec(line)?.[1] ?? table;
    key = /^\s*((?:[\w.-]|"[\w.-]+")+)\s*=/.exec(line)?.[1] ?? key;
    const value = line.replace(/^[^=]*=\s*(?=\[)/, "");
    if (pattern.test(value) && !/\boptional\s*=\s*true/.test(line))
      keys.push(`${table}.${key}`.replace(/["'\s]|^\./g, ""));
  }
  return keys;
}

/** Undefined when a plain install from `file` brings dbt. */
export function optionalPartsWithDbt(file: string, adapter: string): OptionalParts | undefined {
  const project = join(dirname(file), LOCK_EXPORTS[basename(file)]?.needs ?? basename(file));
  if (!["pyproject.toml", "Pipfile"].includes(basename(project))) return undefined;
  const toml = readFileSync(project, "utf8");
  const chosen: string[] = [];
  for (const name of [`dbt-${adapter}`, "dbt-core"]) {
    const keys = keysNaming(toml, name);
    if (keys.some((key) => MAIN.test(key) || chosen.includes(key))) continue;
    // Only one, since two may conflict. A developer's group tends to bring much else.
    const optional = keys.filter((key) => GROUP.test(key) || EXTRA.test(key));
    const key = optional.find((each) => !/\bdev\b/.test(each)) ?? optional[0];
    if (key) chosen.push(key);
    else if (project === file && keys.some((each) => POETRY_GROUP.test(each))) {
      throw new UsageError(
        `${file} has ${name} in a Poetry group, which only a poetry.lock can install. Run: poetry lock`,
      );
    }
  }
  const namesIn = (pattern: RegExp): string[] =>
    chosen.flatMap((key) => pattern.exec(key)?.slice(1).find(Boolean) ?? []);
  const hasNoProject = !/^\s*\[(project|build-system)\b/m.test(toml);
  return chosen.length > 0 ? { groups: namesIn(GROUP), extras: namesIn(EXTRA), hasNoProject } : undefined;
}
