// The Workflows steps billed for a long wait, as the interpreter counts them in a simulated night.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { localPlatform } from "../../cli/local/platform.ts";
import { virtualClock } from "../../cli/local/virtual-clock.ts";
import { dispatch } from "../../functions/commands/dispatch.ts";
import { formatNumber } from "../../functions/lib/text.ts";
import { isoTime } from "../../functions/ports/clock.ts";
import { atMost, type Benchmark } from "./benchmark.ts";

const LATE = { name: "late", holds: "source:raw.late", ready_when: "select true", poll: { every: "1m" } };

export const run: Benchmark = async () => {
  const configDir = mkdtempSync(join(tmpdir(), "sunup-bench-"));
  const clock = virtualClock(Date.now());
  const release = {
    id: "bench",
    job_name: "local",
    commit: null,
    config: { dbt: { project_dir: "." }, late_sources: [LATE] },
  };
  const platform = localPlatform({
    configDir,
    clock,
    release,
    env: {},
    log: () => undefined,
    suppressEffects: false,
    commandFlags: [],
  });
  try {
    const origin = { by: "bench", publishedAt: isoTime(clock.nowMs()), fromScheduler: true };
    const { execution = "" } = await dispatch(platform, { scenario: { arrivals: { late: "4h" } } }, origin);
    const ending = await platform.executions.finished(execution);
    if (!ending || Object(ending.result).status !== "succeeded")
      throw new Error("The simulated night did not succeed.");
    return [
      atMost(
        "Billed steps for a night with a four-hour wait at one-minute polls",
        ending.billedSteps,
        4000,
        formatNumber,
      ),
    ];
  } finally {
    rmSync(configDir, { recursive: true, force: true });
  }
};
