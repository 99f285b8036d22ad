import { openPipeline } from "../pipeline/open.ts";
import { preflight } from "../pipeline/preflight.ts";
import { simulationFor } from "../pipeline/simulate.ts";
import { Terminal } from "../print/terminal.ts";
import { type Cli, modeOf, type RunOptions, selectorOf } from "../shared/cli.ts";
import { sendAndFollow } from "./run.ts";

/** Sends a command about an existing run. `mayBuild` is for those that can start dbt. */
export async function steer(
  cli: Cli,
  options: RunOptions,
  keys: Record<string, unknown>,
  { mayBuild }: { mayBuild: boolean },
): Promise<void> {
  const selector = selectorOf(options);
  const mode = modeOf(cli, options);
  const terminal = new Terminal(cli, options);
  const pipeline = await openPipeline(cli, options, terminal.log, await simulationFor(options, mode));
  if (mayBuild && mode !== "simulate") await preflight(cli, pipeline, { writes: mode !== "dry-run" });
  await sendAndFollow(cli, options, pipeline, terminal, { ...keys, ...selector, mode });
}
