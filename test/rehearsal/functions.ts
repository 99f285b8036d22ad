// The functions as they are deployed: the staged source, with its own packages, in a process of its own.
import { createHash } from "node:crypto";
import { cp, readFile, symlink } from "node:fs/promises";
import { join } from "node:path";
import { stageFunctions } from "../../cli/deploy/stage-functions.ts";
import { freePort, type Server, startProgram } from "../support/servers.ts";
import { installTool, repositoryRoot, runQuietly } from "../support/tools.ts";

/** Stages the source in a folder, and gives it the packages of its own lock file and no others. */
export async function installFunctions(folder: string): Promise<void> {
  stageFunctions(folder);
  const lock = await readFile(join(folder, "package-lock.json"));
  const hash = createHash("sha256").update(lock).digest("hex").slice(0, 12);
  const installed = await installTool(`functions-${hash}`, ["the functions' packages"], async (cache) => {
    for (const name of ["package.json", "package-lock.json"]) await cp(join(folder, name), join(cache, name));
    await runQuietly("npm", ["ci", "--prefix", cache, "--ignore-scripts", "--no-audit", "--no-fund"]);
  });
  await symlink(join(installed, "node_modules"), join(folder, "node_modules"));
}

export async function startFunctions(
  folder: string,
  prefix: string,
  env: Record<string, string>,
  onOutput: (text: string) => void,
): Promise<Server> {
  const port = await freePort();
  return startProgram({
    command: process.execPath,
    args: [join(repositoryRoot, "test/stand-ins/functions-host.mjs"), String(port), prefix],
    cwd: folder,
    // K_SERVICE makes Google's clients believe that they are on Cloud Run.
    env: { ...env, K_SERVICE: `${prefix}functions`, NODE_ENV: "production" },
    port,
    readyPath: "/",
    onOutput,
  });
}
