// What grows with time and not with the project: the steps billed for a wait, and `status` after a year.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { dispatch } from "../../functions/commands/dispatch.ts";
import { scenarioSchema } from "../../functions/modes/scenario.ts";
import { simulatedDbt } from "../../functions/modes/simulated-dbt.ts";
import { simulatedManifest } from "../../functions/modes/simulated-project.ts";
import { isoTime } from "../../functions/ports/clock.ts";
import { formatNumber } from "../../functions/text.ts";
import { packageFile } from "../local/package-files.ts";
import { localPlatform } from "../local/platform.ts";
import { virtualClock } from "../local/virtual-clock.ts";
import { asRatio, atMost, type Benchmark, median, medianMs, spread } from "./benchmark.ts";

const DAY_MS = 86_400_000;
const FIRST_TICK_MS = Date.parse("2025-01-01T09:00:00Z");
const LATE = { name: "late", holds: "source:raw.late", ready_when: "select true", poll: { every: "1m" } };

/** Runs the real workflow on a virtual clock with a simulated dbt, once a day. Returns the last night's billed steps. */
async function runNights(configDir: string, nights: number, message: object): Promise<number> {
  const clock = virtualClock(FIRST_TICK_MS);
  const scenario = scenarioSchema.parse({});
  const platform = localPlatform({
    configDir,
    clock,
    env: {},
    log: () => undefined,
    withholdsEffects: false,
    commandFlags: [],
  });
  platform.dbt = () =>
    simulatedDbt({
      scenario,
      clock,
      countTry: async () => 1,
      manifest: () => simulatedManifest(scenario, []),
    });
  let billedSteps = 0;
  for (let night = 0; night < nights; night++) {
    await clock.sleep(FIRST_TICK_MS + night * DAY_MS - clock.nowMs());
    const { execution = "" } = await dispatch(platform, message, {
      by: "bench",
      publishedAt: isoTime(clock.nowMs()),
      fromScheduler: true,
    });
    const ending = await platform.executions.finished(execution);
    if (Object(ending?.result).status !== "succeeded")
      throw new Error(`The night ended ${JSON.stringify(ending?.result)}.`);
    billedSteps = ending?.billedSteps ?? 0;
    await platform.bus.drained();
  }
  return billedSteps;
}

export const run: Benchmark = async (print) => {
  const root = mkdtempSync(join(tmpdir(), "sunup-bench-"));
  const folder = (): string => {
    const dir = mkdtempSync(join(root, "pipeline-"));
    writeFileSync(
      join(dir, "sunup.yml"),
      JSON.stringify({ dbt: { project_dir: "." }, costs: { enabled: false } }),
    );
    return dir;
  };
  try {
    const billedSteps = await runNights(folder(), 1, {
      scenario: { config: { late_sources: [LATE] }, arrivals: { late: "4h" } },
    });
    const [night, year] = [folder(), folder()];
    await runNights(night, 1, {});
    await runNights(year, 365, {});
    const statusMs = (cwd: string): Promise<number> =>
      medianMs(1, () => execFileSync(process.execPath, [packageFile("dist/cli.js"), "status"], { cwd }));
    const [nightMs, yearMs]: [number[], number[]] = [[], []];
    for (let round = 0; round < 15; round++) {
      nightMs.push(await statusMs(night));
      yearMs.push(await statusMs(year));
    }
    print(`sunup status after one night: ${spread(nightMs, 2)}; after 365: ${spread(yearMs, 2)}`);
    return [
      atMost(
        "Billed steps for a night with a four-hour wait at one-minute polls",
        billedSteps,
        4000,
        formatNumber,
      ),
      atMost(
        "sunup status with a year of history, against one night",
        median(yearMs) / median(nightMs),
        1.2,
        asRatio,
      ),
    ];
  } finally {
    rmSync(root, { recursive: true, force: true });
  }
};
