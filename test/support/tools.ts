// Installs the programs that only some tests need into .tools/, once, when first asked for.
import { execFile } from "node:child_process";
import { mkdir, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";

export const repositoryRoot = join(import.meta.dirname, "../..");

/** Runs a program at low priority. A failure's message holds its stderr. */
export async function runQuietly(
  command: string,
  args: string[],
  env: NodeJS.ProcessEnv = {},
): Promise<void> {
  await promisify(execFile)("nice", [command, ...args], {
    env: { ...process.env, ...env },
    maxBuffer: 64 * 1024 * 1024,
  });
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

const readOrEmpty = (path: string): Promise<string> => readFile(path, "utf8").catch(() => "");

export async function withLock(path: string, work: () => Promise<void>): Promise<void> {
  for (;;) {
    try {
      await writeFile(path, String(process.pid), { flag: "wx" });
      break;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
      const holder = Number(await readOrEmpty(path));
      if (holder > 0 && !isAlive(holder)) await rm(path, { force: true });
      else await setTimeout(250);
    }
  }
  try {
    await work();
  } finally {
    await rm(path, { force: true });
  }
}

/**
 * Returns the folder `.tools/NAME`, after running `install` in it unless it was last installed from these
 * very `pins`. Processes that ask at the same time take turns, and an interrupted install starts afresh.
 */
export async function installTool(
  name: string,
  pins: string[],
  install: (folder: string) => Promise<void>,
): Promise<string> {
  await mkdir(join(repositoryRoot, ".tools"), { recursive: true });
  // A virtualenv records its own path, so it must not be made through a link that may go away.
  const folder = join(await realpath(join(repositoryRoot, ".tools")), name);
  const stamp = join(folder, ".installed-from");
  const isInstalled = async (): Promise<boolean> => (await readOrEmpty(stamp)) === pins.join("\n");
  if (await isInstalled()) return folder;
  await withLock(`${folder}.lock`, async () => {
    if (await isInstalled()) return;
    console.error(`Installing ${pins.join(" ")} into .tools/${name}`);
    await rm(folder, { recursive: true, force: true });
    await mkdir(folder);
    await install(folder);
    await writeFile(stamp, pins.join("\n"));
  });
  return folder;
}

/** The path of uv, which installs Python packages several times faster than pip. */
export async function installUv(): Promise<string> {
  const folder = await installTool("uv", ["uv"], async (venv) => {
    await runQuietly("python3", ["-m", "venv", venv]);
    await runQuietly(join(venv, "bin/python"), ["-m", "pip", "install", "--quiet", "uv"]);
  });
  return join(folder, "bin/uv");
}

/** A virtualenv at `.tools/NAME` that holds these requirements. */
export function installVirtualenv(
  name: string,
  requirements: string[],
  afterwards?: (venv: string) => Promise<void>,
): Promise<string> {
  return installTool(name, requirements, async (venv) => {
    const uv = await installUv();
    await runQuietly("python3", ["-m", "venv", "--without-pip", venv]);
    await runQuietly(uv, ["pip", "install", "--compile-bytecode", "--python", venv, ...requirements]);
    await afterwards?.(venv);
  });
}
