// How to ask Google whether an account can really do what a grant is meant to allow.
import type { CloudLocation } from "../functions/gcp/environment.ts";
import type { Grant } from "./grants.ts";
import { type GcloudCommand, PROJECT_NUMBER } from "./resource.ts";

/** What sunup needs of each role. Any other role that holds the same will do. */
export const NEEDED_PERMISSIONS: Record<string, string[]> = {
  "artifactregistry.writer": ["artifactregistry.repositories.uploadArtifacts"],
  "bigquery.dataEditor": ["bigquery.tables.create", "bigquery.tables.updateData"],
  "bigquery.dataOwner": ["bigquery.tables.setIamPolicy", "bigquery.datasets.delete"],
  "bigquery.dataViewer": ["bigquery.tables.getData"],
  "bigquery.jobUser": ["bigquery.jobs.create"],
  "bigquery.metadataViewer": ["bigquery.tables.list"],
  "bigquery.resourceViewer": ["bigquery.jobs.listAll"],
  "bigquery.user": ["bigquery.jobs.create", "bigquery.datasets.create"],
  "logging.logWriter": ["logging.logEntries.create"],
  "pubsub.publisher": ["pubsub.topics.publish"],
  "run.builder": ["artifactregistry.repositories.downloadArtifacts"],
  "run.invoker": ["run.routes.invoke"],
  "run.jobsExecutorWithOverrides": ["run.jobs.runWithOverrides", "run.executions.cancel"],
  "run.viewer": ["run.executions.get", "run.operations.get"],
  "secretmanager.secretAccessor": ["secretmanager.versions.access"],
  "storage.admin": ["storage.buckets.get", "storage.objects.create"],
  "storage.objectUser": ["storage.objects.create", "storage.objects.delete"],
  "storage.objectViewer": ["storage.objects.list"],
  "workflows.invoker": ["workflows.executions.create", "workflows.executions.cancel"],
  "workflows.viewer": ["workflows.executions.get"],
};

function fullResourceName({ on, target }: Grant, { project, region }: CloudLocation): string {
  const regional = `projects/${project}/locations/${region}`;
  const service = `//run.googleapis.com/${regional}/services/${target}`;
  const names: Record<Grant["on"], string> = {
    project: `//cloudresourcemanager.googleapis.com/projects/${target}`,
    secret: `//secretmanager.googleapis.com/projects/${PROJECT_NUMBER}/secrets/${target}`,
    bucket: `//storage.googleapis.com/projects/_/buckets/${target}`,
    topic: `//pubsub.googleapis.com/projects/${project}/topics/${target}`,
    repository: `//artifactregistry.googleapis.com/${regional}/repositories/${target}`,
    job: `//run.googleapis.com/${regional}/jobs/${target}`,
    function: service,
    service,
    iap: service,
  };
  return names[on];
}

/** Policy Troubleshooter weighs inherited roles and deny policies too. It prints CAN_ACCESS, CANNOT_ACCESS or UNKNOWN_…. */
export function accessQuestion(grant: Grant, permission: string, cloud: CloudLocation): GcloudCommand {
  return [
    ...["policy-intelligence", "troubleshoot-policy", "iam", fullResourceName(grant, cloud)],
    `--principal-email=${grant.member.replace("serviceAccount:", "")}`,
    `--permission=${permission}`,
    "--format=value(overallAccessState)",
  ];
}
