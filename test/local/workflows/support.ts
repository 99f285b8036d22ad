import { stringify } from "yaml";
import { execute, type Host } from "../../../cli/local/workflows/execute.ts";
import { loadWorkflow } from "../../../cli/local/workflows/load.ts";

/** A workflow whose main has these steps, named s0, s1… unless given as [name, body]. */
export function source(steps, subworkflows = {}) {
  return stringify(
    { main: { params: ["input"], ...block(steps, "s") }, ...subworkflows },
    { aliasDuplicateObjects: false },
  );
}

export function block(steps, prefix) {
  return {
    steps: steps.map((step, index) =>
      Array.isArray(step) ? { [step[0]]: step[1] } : { [prefix + index]: step },
    ),
  };
}

export function testHost(overrides: Partial<Host> = {}) {
  const sleeps: number[] = [];
  let nowMs = 1_000_500;
  const clock = {
    nowMs: () => nowMs,
    sleep: async (ms) => {
      sleeps.push(ms);
      nowMs += ms;
    },
  };
  return {
    env: { REGION: "eu" },
    clock,
    sleeps,
    post: async () => ({ code: 200, body: null }),
    runJob: async () => ({}),
    ...overrides,
  };
}

export async function run(steps, { subworkflows = {}, input = null as unknown, host = testHost() } = {}) {
  return execute(loadWorkflow(source(steps, subworkflows)), input, host);
}
