// A real run of workflow.yaml against the Slack and Metabase stand-ins, with dbt simulated.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { configOf } from "../../functions/config/release.ts";
import { openRun } from "../../functions/runs/context.ts";
import { servicesFor } from "../../functions/runs/services.ts";
import { simulatedDbt } from "../../functions/simulation/dbt.ts";
import { simulatedManifest } from "../../functions/simulation/project.ts";
import { viewWithForecast } from "../../functions/status/with-forecast.ts";
import { table } from "../stand-ins/metabase/content.ts";
import { startMetabase } from "../stand-ins/metabase/server.ts";
import { startSlack } from "../stand-ins/slack.ts";
import { virtualPipeline } from "../support/virtual-pipeline.ts";

/** The virtual clock would run on while a call to a stand-in is in flight. This one moves only by sleeping. */
function hurriedClock(keepsRealTime) {
  let skippedMs = 0;
  return {
    nowMs: () => Date.now() + skippedMs,
    async sleep(ms) {
      if (!keepsRealTime) skippedMs += ms;
      await setTimeout(2);
    },
  };
}

/** `config.metabase` gets its url here. `meta` is dbt's, by model. `scenario` may be changed between commands. */
export async function connectedNight({ config = {}, scenario = {}, meta = {}, via = "bot" } = {}) {
  const slack = await startSlack();
  const metabase = await startMetabase({ tables: [table("analytics", "orders")] });
  onTestFinished(async () => void (await Promise.all([slack.stop(), metabase.stop()])));
  const env = { ...metabase.env, ...{ bot: slack.botEnv, webhook: slack.webhookEnv }[via] };
  const pipeline = virtualPipeline({
    env,
    scenario,
    // Metabase stamps its cache with the real time.
    clock: hurriedClock(config.metabase !== undefined),
    config: {
      ...(via === "bot" && { slack: { channel: "#data" } }),
      ...config,
      ...(config.metabase && { metabase: { url: metabase.endpoint, ...config.metabase } }),
    },
  });
  const { platform, configDir, clock } = pipeline;
  // The real one takes five seconds, and is run by the full tests.
  writeFileSync(join(configDir, "dbt-metabase"), "#!/bin/sh\n", { mode: 0o755 });
  env.PATH = configDir;

  function manifest() {
    const made = simulatedManifest(pipeline.scenario, configOf(pipeline.release).late_sources);
    for (const node of Object.values(made.nodes)) {
      Object.assign(node, { database: "warehouse", schema: "analytics", meta: meta[node.name] });
    }
    for (const source of Object.values(made.sources))
      Object.assign(source, { database: "warehouse", schema: "raw" });
    return made;
  }
  const tries = new Map();
  const countTry = async (subject) => tries.set(subject, (tries.get(subject) ?? 0) + 1).get(subject);
  const dbt = simulatedDbt({ scenario: pipeline.scenario, clock, manifest, countTry });
  // A dry run compiles, which the simulated dbt doesn't know.
  const asBuild = (command) => (command.kind === "compile" ? { ...command, kind: "build" } : command);
  platform.dbt = () => ({ ...dbt, run: (command, io) => dbt.run(asBuild(command), io) });

  let ref: object;
  const context = () => openRun(servicesFor(platform, ref.mode), ref);
  async function status() {
    const view = await viewWithForecast(await context());
    return { ...view, step: Object.fromEntries(view.steps.map((step) => [step.name, step])) };
  }

  /** Sends a command, and gives the run's view once its execution has ended, with its steps by name. */
  async function run(message = {}) {
    const reply = await pipeline.send({ run_date: "2025-06-10", ...message });
    ref = reply.run;
    await platform.executions.finished(reply.execution);
    await platform.bus.drained();
    return status();
  }
  const rerun = (step) => run({ command: "rerun", step });
  return {
    slack,
    metabase,
    platform,
    env,
    configDir,
    scenario: pipeline.scenario,
    context,
    status,
    run,
    rerun,
  };
}
