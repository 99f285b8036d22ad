import type { Command } from "commander";
import { jobSettings } from "../../functions/config/job-settings.ts";
import { modeFromEnv } from "../../functions/modes/choose.ts";
import { resolveTick } from "../../functions/runs/ticks.ts";
import { DEFAULT_SCENARIO, readScenario } from "../local/scenario-file.ts";
import { simulation } from "../local/simulation.ts";
import { type Cli, type RunOptions, runCommand, selectorOf } from "./cli.ts";
import { sendAndFollow } from "./follow.ts";
import { openPipeline } from "./pipeline.ts";
import { preflight } from "./preflight.ts";
import { Terminal } from "./terminal.ts";

interface Options extends RunOptions {
  scenario?: string;
  rebuild?: string[];
}

export function registerRun(program: Command, cli: Cli): void {
  runCommand(program, "run", "run the night, or resume it")
    .option("--scenario <name-or-file>", "what happens in a simulation")
    .option("--rebuild <selector...>", "also build these nodes again, and all below them")
    .action(async (options: Options) => {
      const selector = selectorOf(options);
      const scenario = options.scenario === undefined ? undefined : readScenario(options.scenario, cli.cwd);
      const mode = selector.mode ?? (scenario ? "simulate" : modeFromEnv(cli.env));
      const terminal = new Terminal(cli, options);
      const startMs = Date.now();
      const isVirtual = mode === "simulate" && !options.cloud;
      const simulated = isVirtual
        ? simulation((scenario ?? readScenario(DEFAULT_SCENARIO, cli.cwd)).value, startMs)
        : undefined;
      const pipeline = await openPipeline(cli, options, terminal.log, simulated);
      if (simulated) {
        const tick = resolveTick(
          jobSettings(pipeline.project.config, selector.job).schedule,
          selector,
          startMs,
        );
        terminal.nowMs = () => Date.parse(tick.scheduled_at) + simulated.clock.nowMs() - startMs;
      }
      if (mode !== "simulate") await preflight(cli, pipeline, { writes: mode !== "dry-run" });
      const message = {
        command: "run",
        ...selector,
        mode,
        rebuild: options.rebuild,
        scenario: scenario?.raw,
      };
      await sendAndFollow(cli, options, pipeline, terminal, message);
    });
}
