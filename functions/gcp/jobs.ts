import type { JobsClient, protos } from "@google-cloud/run";
import type { Env } from "../lib/env.ts";
import { UsageError } from "../lib/errors.ts";
import type { Jobs, Liveness } from "../ports/compute.ts";
import { generatedClientOptions, lazily } from "./client-options.ts";
import { type CloudEnvironment, isReleaseJob, regionPath } from "./environment.ts";
import { isNotFound, withRetries } from "./retry.ts";

type CloudRunExecution = protos.google.cloud.run.v2.IExecution;

const CALL_OPTIONS = { timeout: 30_000 };

/** A handle is `JOB/EXECUTION`. This is the running container's own. */
export function ownJobHandle({ CLOUD_RUN_JOB, CLOUD_RUN_EXECUTION }: Env): string {
  if (!CLOUD_RUN_JOB || !CLOUD_RUN_EXECUTION) {
    throw new UsageError(
      "CLOUD_RUN_JOB and CLOUD_RUN_EXECUTION are not set. This program runs as a Cloud Run job.",
    );
  }
  return `${CLOUD_RUN_JOB}/${CLOUD_RUN_EXECUTION}`;
}

/** Names come back with the project's number, so only their ends are compared. */
function handleOf(executionName: string | null | undefined): string {
  const [, job, execution] = /\/jobs\/([^/]+)\/executions\/([^/]+)$/.exec(executionName ?? "") ?? [];
  if (!execution) throw new Error(`Cloud Run named an execution "${executionName}", which has no job in it.`);
  return `${job}/${execution}`;
}

function hasEnded({ completionTime, runningCount, conditions }: CloudRunExecution): boolean {
  if (completionTime) return true;
  // One that failed before any task began may have no completion time.
  const failed = conditions?.some(({ type, state }) => type === "Completed" && state === "CONDITION_FAILED");
  return failed === true && !runningCount;
}

export function cloudRunJobs(cloud: CloudEnvironment): Jobs {
  const parent = regionPath(cloud);
  const nameOf = (handle: string): string => `${parent}/jobs/${handle.replace("/", "/executions/")}`;
  const openClients = lazily(async () => {
    const run = await import("@google-cloud/run");
    const options = (await generatedClientOptions("run", cloud)) as ConstructorParameters<
      typeof JobsClient
    >[0];
    return { jobs: new run.JobsClient(options), executions: new run.ExecutionsClient(options) };
  });

  async function liveness(handle: string): Promise<Liveness> {
    try {
      const { executions } = await openClients();
      const [execution] = await withRetries(() =>
        executions.getExecution({ name: nameOf(handle) }, CALL_OPTIONS),
      );
      return hasEnded(execution) ? "ended" : "running";
    } catch (error) {
      return isNotFound(error) ? "ended" : "unknown";
    }
  }

  async function runningOf(jobName: string): Promise<string[]> {
    const { executions } = await openClients();
    try {
      const [all] = await withRetries(() =>
        executions.listExecutions({ parent: `${parent}/jobs/${jobName}` }, CALL_OPTIONS),
      );
      return all.filter((execution) => !hasEnded(execution)).map(({ name }) => handleOf(name));
    } catch (error) {
      // A deploy removed the job after it was listed.
      if (isNotFound(error)) return [];
      throw error;
    }
  }

  return {
    async start(jobName, request) {
      const { jobs } = await openClients();
      // Never retried: a request that timed out may still have started the job.
      const [operation] = await jobs.runJob(
        {
          name: `${parent}/jobs/${jobName}`,
          overrides: { containerOverrides: [{ args: [JSON.stringify(request)] }] },
        },
        CALL_OPTIONS,
      );
      return handleOf((operation.metadata as CloudRunExecution | null)?.name);
    },
    liveness,
    async cancel(handle) {
      const { executions } = await openClients();
      try {
        await withRetries(() => executions.cancelExecution({ name: nameOf(handle) }, CALL_OPTIONS));
      } catch (error) {
        if ((await liveness(handle)) !== "ended") throw error;
      }
    },
    async running() {
      const { jobs } = await openClients();
      const [all] = await withRetries(() => jobs.listJobs({ parent }, CALL_OPTIONS));
      const ours = all
        .map(({ name }) => name?.split("/").at(-1) ?? "")
        .filter((name) => isReleaseJob(cloud, name));
      return (await Promise.all(ours.map(runningOf))).flat();
    },
  };
}
