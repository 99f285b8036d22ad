// A real run of workflow.yaml against the Slack and Metabase stand-ins. Only dbt is simulated.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { dispatch } from "../../functions/commands/dispatch.ts";
import { configOf } from "../../functions/config/release.ts";
import { scenarioSchema } from "../../functions/modes/scenario.ts";
import { servicesFor } from "../../functions/modes/services.ts";
import { simulatedDbt } from "../../functions/modes/simulated-dbt.ts";
import { simulatedManifest } from "../../functions/modes/simulated-project.ts";
import { openRun } from "../../functions/runs/context.ts";
import { viewRun } from "../../functions/runs/view.ts";
import { localPlatform } from "../../scripts/local/platform.ts";
import { table } from "../stand-ins/metabase/content.ts";
import { startMetabase } from "../stand-ins/metabase/server.ts";
import { startSlack } from "../stand-ins/slack.ts";

export const RUN_DATE = "2025-06-10";

/** `config.metabase` gets its url here. `meta` is dbt's, by model. `scenario` may be changed between commands. */
export async function connectedNight({ config = {}, scenario = {}, meta = {}, via = "bot" } = {}) {
  const configDir = mkdtempSync(join(tmpdir(), "sunup-night-"));
  const slack = await startSlack();
  const metabase = await startMetabase({ tables: [table("analytics", "orders")] });
  onTestFinished(async () => {
    await Promise.all([slack.stop(), metabase.stop()]);
    rmSync(configDir, { recursive: true, force: true });
  });
  // The real one takes five seconds, and is run by the full tests.
  writeFileSync(join(configDir, "dbt-metabase"), "#!/bin/sh\n", { mode: 0o755 });
  const output = { type: "duckdb", path: "warehouse.duckdb", schema: "analytics" };
  writeFileSync(
    join(configDir, "profiles.yml"),
    JSON.stringify({ shop: { target: "a", outputs: { a: output } } }),
  );
  writeFileSync(join(configDir, "dbt_project.yml"), "name: shop\nprofile: shop\n");

  const release = {
    ...{ id: "test", job_name: "test", commit: null },
    config: {
      dbt: { project_dir: ".", profiles_dir: "." },
      ...(via === "bot" && { slack: { channel: "#data" } }),
      ...config,
      ...(config.metabase && { metabase: { url: metabase.endpoint, ...config.metabase } }),
    },
  };
  const env = { PATH: configDir, ...metabase.env, ...{ bot: slack.botEnv, webhook: slack.webhookEnv }[via] };
  let skippedMs = 0;
  async function sleep(ms) {
    // Metabase stamps its cache with the real time, so a night with Metabase keeps to that.
    if (!config.metabase) skippedMs += ms;
    await setTimeout(1);
  }
  const clock = { nowMs: () => Date.now() + skippedMs, sleep };
  const platform = localPlatform({
    configDir,
    env,
    release,
    clock,
    log() {},
    withholdsEffects: false,
    commandFlags: [],
  });

  const script = scenarioSchema.parse(scenario);
  const tries = new Map();
  function manifest() {
    const made = simulatedManifest(script, configOf(release).late_sources);
    for (const node of Object.values(made.nodes)) {
      Object.assign(node, {
        database: "warehouse",
        schema: "analytics",
        alias: node.name,
        meta: meta[node.name],
      });
    }
    for (const source of Object.values(made.sources))
      Object.assign(source, { database: "warehouse", schema: "raw" });
    return made;
  }
  const countTry = async (subject) => tries.set(subject, (tries.get(subject) ?? 0) + 1).get(subject);
  platform.dbt = () => simulatedDbt({ scenario: script, clock, manifest, countTry });

  let ref: object;
  const context = () => openRun(servicesFor(platform, ref.mode), ref);

  /** Sends a command, and gives the run's view once its execution has ended, with its steps by name. */
  async function command(message = {}) {
    await setTimeout(2);
    const origin = { by: "test", publishedAt: new Date(clock.nowMs()).toISOString(), fromScheduler: false };
    const reply = await dispatch(platform, { run_date: RUN_DATE, ...message }, origin);
    ref = reply.run;
    await platform.executions.finished(reply.execution);
    const view = await viewRun(await context());
    return { ...view, step: Object.fromEntries(view.steps.map((step) => [step.name, step])) };
  }
  const rerun = (step) => command({ command: "rerun", step });
  return { slack, metabase, platform, env, configDir, scenario: script, context, run: command, rerun };
}
