import { existsSync, readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { UsageError } from "../../functions/lib/errors.ts";
import { listSome } from "../../functions/lib/text.ts";

const MAX_DEPTH = 3;
/** These hold other people's projects: dbt's packages, and the starter project inside dbt itself. */
const NOT_SEARCHED = /^(\..*|node_modules|dbt_packages|dbt_modules|target|site-packages)$/;

const isProject = (folder: string): boolean => existsSync(join(folder, "dbt_project.yml"));

function subfolders(folder: string): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true })
      .filter((entry) => entry.isDirectory() && !NOT_SEARCHED.test(entry.name))
      .map(({ name }) => join(folder, name));
  } catch {
    // A folder that can't be read holds no project of this user's.
    return [];
  }
}

/** The first of `folders` that is a dbt project, or else the one project that is nearest below them. */
export function findDbtProject(folders: string[]): string {
  const [start = "."] = folders;
  const own = folders.find(isProject);
  if (own) return own;
  let level = folders;
  for (let depth = 0; depth < MAX_DEPTH; depth++) {
    level = [...new Set(level.flatMap(subfolders))];
    const [found, ...others] = level.filter(isProject).sort();
    if (!found) continue;
    if (others.length === 0) return found;
    const names = listSome([found, ...others].map((folder) => relative(start, folder)));
    throw new UsageError(
      `There are several dbt projects in ${start}: ${names}. Run sunup init in one of them.`,
    );
  }
  throw new UsageError(
    `There is no dbt_project.yml in ${start}, or up to ${MAX_DEPTH} folders below it. Run sunup init in your dbt project.`,
  );
}
