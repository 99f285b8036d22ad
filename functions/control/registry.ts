// The steps that steer a run, and with the work steps, all that workflow.yaml calls.
import type { ControlSpec, StepSpec } from "../runner/step.ts";
import { WORK_STEPS } from "../steps/registry.ts";

const control = { kind: "control", runtime: "function", account: "control", timeoutSeconds: 300 } as const;

const CONTROL_STEPS: readonly ControlSpec[] = [
  { ...control, name: "start", load: () => import("./start.ts") },
  { ...control, name: "poll", load: () => import("./poll.ts") },
  { ...control, name: "assess", load: () => import("./assess.ts") },
  { ...control, name: "prepare", load: () => import("./prepare.ts") },
  { ...control, name: "collect", load: () => import("./collect.ts") },
  { ...control, name: "halt", load: () => import("./halt.ts") },
  { ...control, name: "finish", load: () => import("./finish.ts") },
];

export const STEPS: readonly StepSpec[] = [...CONTROL_STEPS, ...WORK_STEPS];

export function controlSpec(name: string): ControlSpec | undefined {
  return CONTROL_STEPS.find((spec) => spec.name === name);
}
