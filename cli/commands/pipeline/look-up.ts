import { servicesOf } from "../../../functions/commands/run.ts";
import { contextOf, type RunContext } from "../../../functions/runs/context.ts";
import { findRun } from "../../../functions/runs/job-state.ts";
import { refOf } from "../../../functions/runs/record.ts";
import type { RunSelector } from "../../../functions/runs/request.ts";
import type { Services } from "../../../functions/runs/services.ts";
import { type Cli, type RunOptions, selectorOf } from "../shared/cli.ts";
import { openToRead } from "./open.ts";

export interface LookedUp {
  services: Services;
  selector: RunSelector;
  context: RunContext | undefined;
}

/** The run that a reading command names, if there is one. */
export async function lookUpRun(cli: Cli, options: RunOptions): Promise<LookedUp> {
  const selector = selectorOf(options);
  const { platform } = await openToRead(cli, options);
  const services = servicesOf(platform, selector);
  const run = await findRun(services, selector);
  return { services, selector, context: run && contextOf(services, refOf(run), run) };
}
