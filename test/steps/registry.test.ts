import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { CORE_STEPS, OPTIONAL_STEPS } from "../../functions/config/steps/names.ts";
import { STEPS_PER_POLL } from "../../functions/config/waits.ts";
import { STEPS } from "../../functions/control/registry.ts";
import { WAIT_STEPS } from "../../functions/runs/waits.ts";
import { lateSource, virtualPipeline } from "../support/virtual-pipeline.ts";

function callsIn(node): string[] {
  if (typeof node !== "object" || node === null) return [];
  const { name = "${", runtime = "function" } = node.args ?? {};
  const byName =
    ["run_step", "call_function", "call_until_free"].includes(node.call) && !name.includes("${")
      ? [`${name} ${runtime}`]
      : [];
  const byUrl = /FUNCTIONS_URL"\) \+ "([\w-]+)"/.exec(node.url ?? "")?.[1];
  return [...byName, ...(byUrl ? [`${byUrl} function`] : []), ...Object.values(node).flatMap(callsIn)];
}

test("workflow.yaml calls exactly the registry's steps, each in its runtime", () => {
  const called = new Set(callsIn(parse(readFileSync("workflow.yaml", "utf8"))));
  expect(called).toEqual(new Set(STEPS.map(({ name, runtime }) => `${name} ${runtime}`)));
});

test("the config knows the registry's names", () => {
  const named = (isOptional) =>
    STEPS.filter((spec) => Boolean(spec.optional) === isOptional).map(({ name }) => name);
  expect(new Set(OPTIONAL_STEPS)).toEqual(new Set(named(true)));
  expect(new Set(CORE_STEPS)).toEqual(new Set([...named(false), ...Object.values(WAIT_STEPS)]));
});

test("a poll is billed no more steps than the config's limit assumes", async () => {
  const billed = async (minutes) => {
    const config = { late_sources: [lateSource("p", { poll: { every: "1m" } })] };
    return (await virtualPipeline({ config, arrivals: { p: minutes } }).run()).billedSteps;
  };
  expect(((await billed(140)) - (await billed(40))) / 100).toBe(STEPS_PER_POLL);
});
