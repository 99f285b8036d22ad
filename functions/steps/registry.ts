// Every step that workflow.yaml calls. The deployed functions and their roles come from this list.
import { UsageError } from "../errors.ts";
import { suggestion } from "../text.ts";
import type { ControlSpec, StepSpec, WorkSpec } from "./step.ts";

const control = { kind: "control", runtime: "function", account: "control", timeoutSeconds: 300 } as const;
const notice = {
  kind: "work",
  runtime: "function",
  account: "integrations",
  timeoutSeconds: 120,
  again: "always",
} as const;
const dbtJob = { kind: "work", runtime: "job", account: "dbt", timeoutSeconds: 600, usesDbt: true } as const;

export const STEPS: readonly StepSpec[] = [
  { ...control, name: "start", load: () => import("./start.ts") },
  { ...control, name: "poll", load: () => import("./poll.ts") },
  { ...control, name: "assess", load: () => import("./assess.ts") },
  { ...control, name: "prepare", load: () => import("./prepare.ts") },
  { ...control, name: "collect", load: () => import("./collect.ts") },
  { ...control, name: "halt", load: () => import("./halt.ts") },
  { ...control, name: "finish", load: () => import("./finish.ts") },

  { ...notice, name: "heartbeat", load: () => import("./heartbeat.ts") },
  {
    ...dbtJob,
    name: "source-freshness",
    again: "per-plan",
    blocking: true,
    load: () => import("./source-freshness.ts"),
  },
  { ...dbtJob, name: "build", again: "always", blocking: "when-cut-short", load: () => import("./build.ts") },
  { ...dbtJob, name: "late-freshness", again: "per-build", load: () => import("./late-freshness.ts") },
  { ...dbtJob, name: "docs", again: "per-build", optional: true, load: () => import("./docs.ts") },
  { ...notice, name: "alert", load: () => import("./alert.ts") },
  { ...notice, name: "summary", load: () => import("./summary.ts") },
];

export function controlSpec(name: string): ControlSpec | undefined {
  return STEPS.find((spec): spec is ControlSpec => spec.kind === "control" && spec.name === name);
}

export function workSpec(name: string): WorkSpec {
  const specs = STEPS.filter((spec) => spec.kind === "work");
  const spec = specs.find((candidate) => candidate.name === name);
  if (spec) return spec;
  const known = specs.map((candidate) => candidate.name);
  throw new UsageError(
    `There is no step named ${name}.${suggestion(name, known, 4)} Accepted: ${known.join(", ")}.`,
  );
}
