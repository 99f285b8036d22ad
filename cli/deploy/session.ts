import { hostname } from "node:os";
import { type CloudEnvironment, readEndpoints, resourceNames } from "../../functions/gcp/environment.ts";
import { type Clock, systemClock } from "../../functions/ports/clock.ts";
import { activeRunsCommand } from "../../infra/kinds.ts";
import { PROJECT_NUMBER } from "../../infra/resource.ts";
import { AccessWait } from "./access-wait.ts";
import type { DeployProgress } from "./apply.ts";
import { type Gcloud, gcloudFor } from "./gcloud.ts";
import { gcloudStore } from "./gcloud-store.ts";
import type { JournalSettings } from "./journal.ts";
import type { DeployProject } from "./project.ts";

/** What deploy, destroy and doctor reach the cloud with. */
export interface Session extends JournalSettings {
  cloud: CloudEnvironment;
  gcloud: Gcloud;
  progress: DeployProgress;
  access: AccessWait;
}

export function openSession(
  { cloud, env }: Pick<DeployProject, "cloud" | "env">,
  progress: DeployProgress,
  gcloud: Gcloud = gcloudFor(cloud.project, env),
  clock: Clock = systemClock,
): Session {
  const { project, region, name } = cloud;
  return {
    cloud: { project, region, name, endpoints: readEndpoints(env) },
    gcloud,
    store: gcloudStore(gcloud, resourceNames(cloud).bucket),
    clock,
    region,
    by: `${env.GITHUB_ACTOR ?? env.USER ?? env.USERNAME ?? "someone"} on ${hostname()}`,
    progress,
    access: new AccessWait(clock, (line) => progress.note(line)),
  };
}

/** When each run that is under way started. A time that can't be read counts as long ago. */
export async function activeRunStartsMs({ gcloud, cloud }: Session): Promise<number[]> {
  const output = await gcloud(activeRunsCommand(cloud));
  return (output.match(/\S+/g) ?? []).map((time) => Date.parse(time) || 0);
}

/** The value of each placeholder that any command may hold. */
export async function lookUpPlaceholders({ gcloud, cloud }: Session): Promise<Record<string, string>> {
  const number = await gcloud(["projects", "describe", cloud.project, "--format=value(projectNumber)"]);
  return { [PROJECT_NUMBER]: number.trim() };
}
