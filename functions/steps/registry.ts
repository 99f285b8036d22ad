// Every step of workflow.yaml that does work. Its deployed function and its roles come from this list.
import type { Config } from "../config/schema.ts";
import { UsageError } from "../lib/errors.ts";
import { suggestion } from "../lib/text.ts";
import type { WorkSpec } from "../runner/step.ts";
import { userStepSpec } from "./user/spec.ts";

const notice = {
  kind: "work",
  runtime: "function",
  account: "integrations",
  timeoutSeconds: 120,
  again: "always",
} as const;
const dbtJob = { kind: "work", runtime: "job", account: "dbt", timeoutSeconds: 600, usesDbt: true } as const;
const inWarehouse = {
  kind: "work",
  runtime: "function",
  account: "warehouse",
  timeoutSeconds: 1200,
  external: true,
  optional: true,
} as const;
const downstream = { kind: "work", again: "per-build", external: true, optional: true } as const;
// These read the manifest, which can outgrow a function's memory. They start no dbt, so they run side by side.
const downstreamJob = { ...downstream, runtime: "job", account: "dbt", timeoutSeconds: 600 } as const;
const inMetabase = { ...downstream, runtime: "function", account: "integrations" } as const;

export const WORK_STEPS: readonly WorkSpec[] = [
  { ...notice, name: "heartbeat", load: () => import("./heartbeat.ts") },
  {
    ...dbtJob,
    name: "source-freshness",
    again: "per-plan",
    blocking: true,
    load: () => import("./source-freshness.ts"),
  },
  // It only reads, so it takes no dbt lock.
  { ...dbtJob, name: "readiness", usesDbt: false, again: "always", load: () => import("./readiness.ts") },
  // Again on a resume, since another delivery may have landed in the meantime.
  { ...inWarehouse, name: "dedupe-aws-costs", again: "always", load: () => import("./dedupe-aws-costs.ts") },
  { ...dbtJob, name: "build", again: "always", blocking: "when-cut-short", load: () => import("./build.ts") },
  { ...dbtJob, name: "late-freshness", again: "always", load: () => import("./late-freshness.ts") },
  { ...dbtJob, ...downstream, name: "monitoring", load: () => import("./monitoring.ts") },
  { ...inWarehouse, name: "cost-checks", again: "per-build", load: () => import("./cost-checks.ts") },
  { ...dbtJob, name: "docs", again: "per-build", optional: true, load: () => import("./docs.ts") },
  { ...downstreamJob, name: "orphaned-tables", load: () => import("./orphaned-tables.ts") },
  { ...downstreamJob, name: "stale-schemas", load: () => import("./stale-schemas.ts") },
  { ...downstreamJob, name: "metabase-docs", load: () => import("./metabase-docs.ts") },
  { ...inMetabase, name: "warm-caches", timeoutSeconds: 1740, load: () => import("./warm-caches.ts") },
  {
    ...inMetabase,
    name: "send-dashboard",
    timeoutSeconds: 900,
    again: "never",
    unrepeatable: true,
    load: () => import("./send-dashboard.ts"),
  },
  { ...dbtJob, ...downstream, name: "compile-hightouch", load: () => import("./compile-hightouch.ts") },
  {
    ...downstream,
    name: "deploy-hightouch",
    runtime: "function",
    account: "integrations",
    timeoutSeconds: 480,
    load: () => import("./deploy-hightouch.ts"),
  },
  { ...notice, name: "alert", load: () => import("./alert.ts") },
  { ...notice, name: "summary", load: () => import("./summary.ts") },
];

/** With a config, the user's own steps count too. */
export function workSpec(name: string, config?: Config): WorkSpec {
  const specs = [...WORK_STEPS, ...(config?.steps ?? []).map(userStepSpec)];
  const spec = specs.find((candidate) => candidate.name === name);
  if (spec) return spec;
  const known = specs.map((candidate) => candidate.name);
  throw new UsageError(
    `There is no step named ${name}.${suggestion(name, known, 4)} Accepted: ${known.join(", ")}.`,
  );
}
