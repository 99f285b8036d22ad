// One whole night on the example, from an empty warehouse. Arguments go to `sunup run`.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { runProjection } from "./jobs/projection.mjs";
import { runSql, WAREHOUSE_FILE } from "./jobs/warehouse.mjs";

const example = import.meta.dirname;
const root = join(example, "..", "..");
const cli = join(root, "dist", "cli.js");
const options = {
  cwd: example,
  env: { ...process.env, SUNUP_DBT: join(root, ".venv", "bin", "dbt"), DO_NOT_TRACK: "1" },
};

/**
 * A real producer is late by itself. This one holds back until sunup has built all that it can.
 * @param {AbortSignal} signal
 */
async function produceLate(signal) {
  for (;;) {
    await sleep(3000, undefined, { signal });
    const run = await promisify(execFile)(process.execPath, [cli, "status", "--json"], options)
      .then(({ stdout }) => JSON.parse(stdout))
      .catch(() => undefined); // There is no status until the run has started.
    if (run?.status === "waiting") return runProjection(run.run_date, signal);
  }
}

for (const path of [WAREHOUSE_FILE, `${WAREHOUSE_FILE}.wal`, join(example, ".sunup")]) {
  rmSync(path, { recursive: true, force: true });
}
await runSql(readFileSync(join(example, "jobs", "load-raw.sql"), "utf8"));

const sunup = spawn(process.execPath, [cli, "run", ...process.argv.slice(2)], {
  ...options,
  stdio: "inherit",
});
// Staying alive lets sunup stop dbt and save its progress before the prompt comes back.
for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => sunup.kill("SIGTERM"));

const nightOver = new AbortController();
produceLate(nightOver.signal).catch((error) => {
  if (nightOver.signal.aborted) return;
  console.error(`The projection job failed: ${error.message}`);
  sunup.kill("SIGTERM");
});

const [exitCode] = await once(sunup, "exit");
nightOver.abort();
process.exitCode = exitCode ?? 1;
