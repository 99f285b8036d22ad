// Real runs (mode prod) of the real workflow, on a virtual clock, with a simulated dbt and warehouse.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { type LocalOptions, localPlatform } from "../../cli/local/platform.ts";
import { virtualClock } from "../../cli/local/virtual-clock.ts";
import { dispatch } from "../../functions/commands/dispatch.ts";
import { jobSettings } from "../../functions/config/job-settings.ts";
import { configOf } from "../../functions/config/release.ts";
import { isoTime } from "../../functions/ports/clock.ts";
import type { LogEntry } from "../../functions/ports/log.ts";
import { contextOf } from "../../functions/runs/context.ts";
import { requireRun } from "../../functions/runs/job-state.ts";
import { refOf } from "../../functions/runs/record.ts";
import { servicesFor } from "../../functions/runs/services.ts";
import { simulatedDbt } from "../../functions/simulation/dbt.ts";
import { simulatedManifest } from "../../functions/simulation/project.ts";
import { scenarioSchema } from "../../functions/simulation/scenario.ts";
import { inspectRun } from "../../functions/status/with-forecast.ts";

export const TICK = "2026-01-31T09:00:00.000Z";

/** A late source whose readiness the virtual warehouse answers by name. */
export function lateSource(name: string, more: object = {}) {
  return { name, holds: `source:late.${name}`, ready_when: name, poll: { every: "10m" }, ...more };
}

export interface VirtualOptions {
  /** Keys of sunup.yml. */
  config?: object;
  /** `models`, `failures` and `parse_error`, as in a scenario. */
  scenario?: object;
  /** Minutes after the start at which each `ready_when` text turns true. Absent ones never do. */
  arrivals?: Record<string, number>;
  env?: Record<string, string>;
  start?: string;
  clock?: LocalOptions["clock"];
  connect?: LocalOptions["connect"];
}

/** Call it inside a test, which removes its folder at the end. */
export function virtualPipeline(options: VirtualOptions = {}) {
  const configDir = mkdtempSync(join(tmpdir(), "sunup-virtual-"));
  onTestFinished(() => rmSync(configDir, { recursive: true, force: true }));
  const startMs = Date.parse(options.start ?? TICK);
  const clock = options.clock ?? virtualClock(startMs);
  const logs: LogEntry[] = [];
  const release = {
    id: "test",
    job_name: "test",
    commit: null,
    // A simulated dbt leaves nothing to diagnose.
    config: { dbt: { project_dir: "." }, repair: { diagnose: false }, ...options.config },
  };
  const scenario = scenarioSchema.parse(options.scenario ?? {});
  const arrivals = { ...options.arrivals };
  const tries: Record<string, number> = {};
  /** Every model that dbt has built, in order. */
  const built: string[] = [];

  const platform = localPlatform({
    ...{ configDir, clock, release, connect: options.connect, suppressEffects: false, commandFlags: [] },
    env: options.env ?? {},
    log: (entry) => logs.push(entry),
  });
  platform.warehouse = async () =>
    ({
      query: async ({ sql }) => [{ ready: clock.nowMs() >= startMs + (arrivals[sql] ?? Infinity) * 60_000 }],
    }) as never;
  const dbt = simulatedDbt({
    scenario,
    clock,
    countTry: async (subject) => (tries[subject] = (tries[subject] ?? 0) + 1),
    manifest: () => simulatedManifest(scenario, jobSettings(configOf(release), "nightly").lateSources),
  });
  platform.dbt = () => ({
    projectPath: dbt.projectPath,
    run: (command, io) =>
      dbt.run(command, {
        ...io,
        onLine(line) {
          const name = /"SUCCESS (\w+)"/.exec(line)?.[1];
          if (name) built.push(name);
          return io.onLine(line);
        },
      }),
  });
  const services = servicesFor(platform, "prod");

  /** Publishes a command now, without waiting for the execution that it may start. */
  async function send(message: object = {}, origin: object = {}) {
    await clock.sleep(1);
    return dispatch(platform, message, {
      by: "tester",
      publishedAt: isoTime(clock.nowMs()),
      fromScheduler: false,
      ...origin,
    });
  }

  async function context(selector: object = {}) {
    const run = await requireRun(services, { job: "nightly", ...selector });
    return contextOf(services, refOf(run), run);
  }

  return {
    ...{ configDir, platform, services, clock, logs, release, scenario, arrivals, built, send, context },
    /** Publishes a command and waits for all that follows. Gives what the workflow returned. */
    async run(message: object = {}, origin: object = {}) {
      const { execution = "" } = await send(message, origin);
      const ending = await platform.executions.finished(execution);
      await platform.bus.drained();
      return { ...Object(ending?.result), billedSteps: ending?.billedSteps };
    },
    status: async (selector: object = {}) => inspectRun(await context(selector)),
    events: (runDate = isoTime(startMs).slice(0, 10), job = "nightly") =>
      platform.eventLog.read({ job, runDate }),
  };
}

export type VirtualPipeline = ReturnType<typeof virtualPipeline>;
