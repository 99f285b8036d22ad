import { expect, test } from "vitest";
import { checkScenario } from "../../cli/commands/pipeline/simulate.ts";
import type { Project } from "../../cli/local/project.ts";
import { builtInScenarios, readScenario } from "../../cli/local/scenario-file.ts";
import { scenarioSchema } from "../../functions/simulation/scenario.ts";

const projectWith = (config) =>
  ({ release: { config: { dbt: { project_dir: "." }, ...config } } }) as Project;

test("every built-in scenario suits a config that has nothing but dbt", () => {
  for (const name of builtInScenarios()) {
    expect(() => checkScenario(name, readScenario(name, ".").value, projectWith({}))).not.toThrow();
  }
});

test.each([
  [{ arrivals: { projectoin: "4h" } }, "s.yml: arrivals: there is no projectoin. Did you mean projection?"],
  [{ interruptions: { step: "biuld", kind: "crash" } }, "s.yml: interruptions: there is no biuld."],
  [{ config: { on_falure: "halt" } }, "s.yml: config: on_falure: unknown key. Did you mean on_failure?"],
])("a mistyped name in %j does not pass for a good night", (scenario, message) => {
  const project = projectWith({ late_sources: { name: "projection", holds: "tag:p", ready_when: "x" } });
  expect(() => checkScenario("s.yml", scenarioSchema.parse(scenario), project)).toThrow(message);
});
