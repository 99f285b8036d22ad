// The services of a simulated night: nothing is started, nothing is reached, and the scenario says what happens.
import type { JobSettings } from "../../config/job-settings.ts";
import { parseInput } from "../../config/problems.ts";
import type { Clock } from "../../ports/clock.ts";
import type { Store } from "../../ports/store.ts";
import { type CountTry, simulatedDbt } from "../../simulation/dbt.ts";
import { simulatedManifest } from "../../simulation/project.ts";
import { scenarioSchema } from "../../simulation/scenario.ts";
import { stateKey } from "../keys.ts";
import type { RunRecord } from "../record.ts";
import type { RunServices } from "../services.ts";

export function simulatedServices(
  store: Store,
  clock: Clock,
  run: RunRecord,
  job: JobSettings,
): Omit<RunServices, "clock" | "log"> {
  const scenario = parseInput("The scenario", scenarioSchema, run.simulation?.scenario ?? {});
  // Tries are counted in the store, since each one may be made by another container.
  const countTry: CountTry = async (subject) => {
    const key = stateKey(run, `tries/${subject}`);
    const tries = Number((await store.read(key))?.text ?? 0) + 1;
    await store.write(key, String(tries));
    return tries;
  };
  return {
    dbt: simulatedDbt({
      scenario,
      clock,
      countTry,
      monitoring: job.monitoring,
      manifest: () => simulatedManifest(scenario, job.lateSources),
    }),
    warehouse: () => Promise.reject(new Error("A simulation has no warehouse.")),
    async probe({ name }) {
      const arrivalMs = (scenario.arrivals[name] ?? scenario.arrivals["*"])?.ms ?? 0;
      const isThere = clock.nowMs() >= Date.parse(run.scheduled_at) + arrivalMs;
      return isThere
        ? { state: "ready", detail: "it has landed" }
        : { state: "not-ready", detail: "it has not landed" };
    },
    async simulatedResult({ name, external }) {
      const failure = scenario.steps[name];
      if (failure && (await countTry(`step-${name}`)) <= (failure.times ?? Infinity))
        throw new Error(failure.error);
      return external ? { status: "succeeded", detail: "Simulated" } : undefined;
    },
  };
}
