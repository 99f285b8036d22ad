// What a command that may start the workflow adds to its pipeline when the mode is simulate.
import { parseInput } from "../../../functions/config/problems.ts";
import { configSchema } from "../../../functions/config/schema.ts";
import { CORE_STEPS, OPTIONAL_STEPS } from "../../../functions/config/steps/names.ts";
import { UsageError } from "../../../functions/lib/errors.ts";
import { suggestion } from "../../../functions/lib/text.ts";
import type { Mode } from "../../../functions/runs/record.ts";
import { type Scenario, scenarioSchema } from "../../../functions/simulation/scenario.ts";
import type { Project } from "../../local/project.ts";
import type { Simulation } from "../../local/simulation.ts";
import type { RunOptions } from "../shared/cli.ts";

/** Without the virtual clock, each simulated model would take a real minute. The cloud has its own. */
export async function simulationFor(
  { cloud }: RunOptions,
  mode: Mode | undefined,
  scenario: Scenario = scenarioSchema.parse({}),
): Promise<Simulation | undefined> {
  if (mode !== "simulate" || cloud) return undefined;
  return (await import("../../local/simulation.ts")).simulation(scenario, Date.now());
}

/** A mistyped name would otherwise pass for a successful run. */
export function checkScenario(fileName: string, scenario: Scenario, { release }: Project): void {
  const config = parseInput(`${fileName}: config`, configSchema, { ...release.config, ...scenario.config });
  const waits = [...config.late_sources, ...config.gates].map(({ name }) => name);
  const steps = [...CORE_STEPS, ...OPTIONAL_STEPS, ...config.steps.map(({ name }) => name)];
  for (const [key, given, known] of [
    ["arrivals", Object.keys(scenario.arrivals), [...waits, "*"]],
    ["steps", Object.keys(scenario.steps), steps],
    ["interruptions", scenario.interruptions.map(({ step }) => step), steps],
  ] as const) {
    const unknown = given.find((name) => !known.includes(name));
    if (unknown === undefined) continue;
    throw new UsageError(
      `${fileName}: ${key}: there is no ${unknown}.${suggestion(unknown, known, 3)} Accepted: ${known.join(", ")}.`,
    );
  }
}
