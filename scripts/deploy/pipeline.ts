// From the registries and sunup.yml to what infra/ makes resources of.
import { readFileSync } from "node:fs";
import { jobNames, jobSettings } from "../../functions/config/job-settings.ts";
import type { Config } from "../../functions/config/schema.ts";
import { siteMembers } from "../../functions/config/site.ts";
import { type CloudLocation, resourceNames } from "../../functions/gcp/environment.ts";
import { STEPS } from "../../functions/steps/registry.ts";
import { SUBSCRIBERS } from "../../functions/subscribers/registry.ts";
import type { CloudFunction, Pipeline, Schedule } from "../../infra/pipeline.ts";
import { packageFile } from "../local/package-files.ts";
import type { DeployProject } from "./project.ts";
import type { Release } from "./stage-image.ts";

export function cloudFunctions(cloud: CloudLocation): CloudFunction[] {
  const { commandsTopic, eventsTopic } = resourceNames(cloud);
  const steps = STEPS.filter(({ runtime }) => runtime === "function");
  return [
    { entryPoint: "trigger", account: "control", timeoutSeconds: 540, topic: commandsTopic },
    ...steps.map(({ name, account, timeoutSeconds }) => ({ entryPoint: name, account, timeoutSeconds })),
    { entryPoint: "write-events", account: "events", timeoutSeconds: 120, topic: eventsTopic },
    ...SUBSCRIBERS.map(({ name, account, timeoutSeconds }) => ({
      entryPoint: name,
      account,
      timeoutSeconds,
      topic: eventsTopic,
    })),
  ];
}

function schedulesOf(config: Config): Schedule[] {
  const runs = jobNames(config).map((job) => {
    const { cron, time_zone } = jobSettings(config, job).schedule;
    return { name: `run-${job}`, cron, timeZone: time_zone, message: { command: "run", job } };
  });
  const drift = config.hightouch?.drift_cron;
  return [
    ...runs,
    { name: "watch", cron: "*/15 * * * *", timeZone: "UTC", message: { command: "watch" } },
    ...(drift
      ? [{ name: "drift", cron: drift, timeZone: config.schedule.time_zone, message: { command: "drift" } }]
      : []),
  ];
}

function extraDataRoles({ gates, late_sources, aws_costs, cleanup }: Config): Pipeline["extraDataRoles"] {
  return {
    control: [...gates, ...late_sources].some(({ transfer }) => transfer) ? ["bigquery.user"] : [],
    warehouse: aws_costs ? ["bigquery.dataEditor"] : [],
    dbt: cleanup?.stale_schemas?.drop ? ["bigquery.dataOwner"] : [],
  };
}

export function describePipeline(
  { cloud, config }: DeployProject,
  release: Release,
  commit: string | null,
  functionSource: string,
): Pipeline {
  return {
    cloud: { ...cloud, warehouse: release.warehouse },
    release: { ...release.stored, commit },
    recipe: release.recipe,
    functions: cloudFunctions(cloud),
    functionSource,
    workflowSource: readFileSync(packageFile("workflow.yaml"), "utf8"),
    schedules: schedulesOf(config),
    extraDataRoles: extraDataRoles(config),
    siteMembers: config.site && siteMembers(config.site),
  };
}
