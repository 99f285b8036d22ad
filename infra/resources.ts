// Everything that a pipeline has in Google Cloud.
import { CURRENT_RELEASE_KEY, resourceNames, SCHEDULER_ATTRIBUTES } from "../functions/gcp/environment.ts";
import { accountResources, grantsOf } from "./accounts.ts";
import { agentKey, agentMember, agentResources } from "./agents.ts";
import { computeResources, workflowCommand } from "./compute.ts";
import { grantNamed, grantResource } from "./grants.ts";
import type { PipelineSpec, SchedulerJob } from "./pipeline.ts";
import { keyOf, mapFlag, type Resource } from "./resource.ts";
import { storageResources } from "./storage.ts";

function schedule(
  { name: ending, cron, timeZone, message }: SchedulerJob,
  { cloud }: PipelineSpec,
): Resource {
  const name = `${cloud.name}-${ending}`;
  const settings = [
    ...[name, `--location=${cloud.region}`, `--schedule=${cron}`, `--time-zone=${timeZone}`],
    ...[
      `--topic=projects/${cloud.project}/topics/${resourceNames(cloud).commandsTopic}`,
      `--message-body=${JSON.stringify(message)}`,
      "--max-retry-attempts=3",
    ],
  ];
  return {
    kind: "schedule",
    name,
    create: [
      "scheduler",
      "jobs",
      "create",
      "pubsub",
      ...settings,
      mapFlag("--attributes", SCHEDULER_ATTRIBUTES),
    ],
    update: [
      "scheduler",
      "jobs",
      "update",
      "pubsub",
      ...settings,
      mapFlag("--update-attributes", SCHEDULER_ATTRIBUTES),
    ],
  };
}

/** No run needs the site, so nothing waits for it. */
export function belongsToSite({ kind, name }: Resource): boolean {
  return kind === "service" || ["service", "iap"].includes(grantNamed(name)?.on ?? "");
}

export function resourcesOf(pipeline: PipelineSpec): Resource[] {
  const { cloud } = pipeline;
  const names = resourceNames(cloud);
  const parts = [
    ...agentResources(cloud),
    ...accountResources(pipeline),
    ...storageResources(pipeline),
    ...computeResources(pipeline),
    ...grantsOf(pipeline).map((grant) => {
      const resource = grantResource(grant, cloud);
      const agent = grant.member === agentMember("pubsub") ? [agentKey("pubsub")] : [];
      return { ...resource, needs: [...(resource.needs ?? []), ...agent] };
    }),
  ];
  const required = parts.filter((part) => !belongsToSite(part));
  // Each of the last three starts using all that is before it, so each waits for all of it.
  const workflow: Resource = {
    kind: "workflow",
    name: names.workflow,
    needs: required.map(keyOf),
    configure: [{ command: workflowCommand(names.workflow, "workflow.yaml", pipeline) }],
    files: { "workflow.yaml": pipeline.workflowSource },
  };
  const release: Resource = {
    kind: "release",
    name: `${cloud.name}-current`,
    needs: [...required, workflow].map(keyOf),
    configure: [
      { command: ["storage", "cp", "release.json", `gs://${names.bucket}/${CURRENT_RELEASE_KEY}`] },
    ],
    files: { "release.json": JSON.stringify(pipeline.release) },
  };
  const needs = [...required, workflow, release].map(keyOf);
  return [
    ...parts,
    workflow,
    release,
    ...pipeline.schedules.map((each) => ({ ...schedule(each, pipeline), needs })),
  ];
}
