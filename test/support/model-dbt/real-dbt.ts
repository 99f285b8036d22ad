// Real dbt behind the same call as the model, so that one test can run on either.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { DbtExit } from "../../../functions/ports/dbt.ts";
import { repositoryRoot } from "../tools.ts";
import type { ProcessSetting } from "./invocation.ts";

export async function runRealDbt(argv: string[], setting: ProcessSetting): Promise<DbtExit> {
  const { cwd, env, clock, faults = [], onLine, signal } = setting;
  const folder = mkdtempSync(join(tmpdir(), "sunup-faults-"));
  const faultsFile = join(folder, "faults.json");
  writeFileSync(faultsFile, JSON.stringify(faults));
  const own = { TEST_DBT_NOW: String(clock.nowMs()), TEST_DBT_FAULTS: faultsFile, DO_NOT_TRACK: "1" };
  const child = spawn(
    join(repositoryRoot, ".venv/bin/python"),
    [join(import.meta.dirname, "dbt-at-time.py"), ...argv],
    {
      cwd,
      env: { PATH: process.env.PATH, HOME: folder, ...env, ...own },
    },
  );
  const stop = (): boolean => child.kill("SIGINT");
  signal?.addEventListener("abort", stop);
  async function forward(input: NodeJS.ReadableStream): Promise<void> {
    for await (const line of createInterface({ input }))
      await onLine?.(
        line.replace(/"ts": "[^"]*"\}\}$/, `"ts": "${new Date(clock.nowMs()).toISOString()}"}}`),
      );
  }
  try {
    const [[code, endedBy]] = await Promise.all([
      once(child, "exit"),
      forward(child.stdout),
      forward(child.stderr),
    ]);
    for (const [index, { times }] of JSON.parse(readFileSync(faultsFile, "utf8")).entries())
      faults[index].times = times;
    await clock.sleep(10_000);
    return { code, signal: endedBy };
  } finally {
    signal?.removeEventListener("abort", stop);
    child.kill("SIGKILL");
    rmSync(folder, { recursive: true });
  }
}
