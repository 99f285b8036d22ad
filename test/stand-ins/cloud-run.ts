// Cloud Run's jobs API (v2). An execution is a real process, with nothing but its container's environment.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { createInterface } from "node:readline";
import * as z from "zod";
import { type CloudLocation, regionPath } from "../../functions/gcp/environment.ts";
import { killTree } from "../support/servers.ts";
import { ApiError, enumValue, type GoogleApi, PROJECT_NUMBER, pageOf, serveGoogleApi } from "./google-api.ts";

const KILL_AFTER_MS = 10_000;
const EXECUTION_TYPE = "type.googleapis.com/google.cloud.run.v2.Execution";
const CONDITIONS = [
  "STATE_UNSPECIFIED",
  "CONDITION_PENDING",
  "CONDITION_RECONCILING",
  "CONDITION_FAILED",
  "CONDITION_SUCCEEDED",
];

const value = z.string().refine((text) => Buffer.byteLength(text) <= 32_768);
const containerOverride = z.strictObject({
  args: z.array(value).max(1000).default([]),
  env: z.array(z.strictObject({ name: z.string(), value })).default([]),
});
const runBody = z.strictObject({
  overrides: z.strictObject({
    containerOverrides: z.tuple([containerOverride]),
    taskCount: z.literal(1).optional(),
    timeout: z
      .string()
      .regex(/^\d+s$/)
      .optional(),
  }),
});

export interface Container {
  /** The image's entry point. An execution's arguments follow it. */
  command: string[];
  cwd: string;
  env: Record<string, string | undefined>;
}

export interface JobExecution {
  job: string;
  name: string;
  args: string[];
  /** What it has printed, a line at a time. */
  output: string[];
  ended: Promise<void>;
  outcome?: { succeeded: boolean; at: string };
  /** Ends every process of the container at once, as running out of memory does. */
  kill(): void;
  terminate(): void;
}

export interface CloudRunStandIn extends GoogleApi {
  /** Deploying a job is adding it here. */
  jobs: Map<string, Container>;
  executions: JobExecution[];
}

export type OnLine = (line: string, execution: JobExecution) => void;

function launch(
  job: string,
  container: Container,
  override: z.infer<typeof containerOverride>,
  onLine?: OnLine,
): JobExecution {
  const name = `${job}-${randomBytes(3).toString("hex").slice(1)}`;
  const [command = "", ...args] = [...container.command, ...override.args];
  const env = {
    ...container.env,
    ...Object.fromEntries(override.env.map((variable) => [variable.name, variable.value])),
    CLOUD_RUN_JOB: job,
    CLOUD_RUN_EXECUTION: name,
    CLOUD_RUN_TASK_INDEX: "0",
    CLOUD_RUN_TASK_ATTEMPT: "0",
    CLOUD_RUN_TASK_COUNT: "1",
  };
  const child = spawn(command, args, {
    cwd: container.cwd,
    env,
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const execution: JobExecution = {
    job,
    name,
    args: override.args,
    output: [],
    ended: new Promise((resolve) => {
      child.on("close", (code) => {
        execution.outcome = { succeeded: code === 0, at: new Date().toISOString() };
        resolve();
      });
    }),
    kill() {
      if (child.pid && !execution.outcome) killTree(child.pid);
    },
    terminate() {
      child.kill("SIGTERM");
      setTimeout(execution.kill, KILL_AFTER_MS).unref();
    },
  };
  child.on("error", (error) => execution.output.push(error.message));
  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on("line", (line) => {
      execution.output.push(line);
      onLine?.(line, execution);
    });
  }
  return execution;
}

export async function startCloudRun(cloud: CloudLocation, onLine?: OnLine): Promise<CloudRunStandIn> {
  const jobs = new Map<string, Container>();
  const executions: JobExecution[] = [];
  const region = regionPath({ ...cloud, project: PROJECT_NUMBER });

  function findJob(name = ""): Container {
    const container = jobs.get(name);
    if (!container) throw new ApiError("NOT_FOUND", `Job ${name} was not found.`);
    return container;
  }

  function find(name: string | undefined, job?: string): JobExecution {
    const execution = executions.find((each) => each.name === name && each.job === (job ?? each.job));
    if (!execution) throw new ApiError("NOT_FOUND", `Execution ${name} was not found.`);
    return execution;
  }

  function show({ job, name, outcome }: JobExecution, query: URLSearchParams): object {
    const state = !outcome ? "RECONCILING" : outcome.succeeded ? "SUCCEEDED" : "FAILED";
    return {
      name: `${region}/jobs/${job}/executions/${name}`,
      conditions: [{ type: "Completed", state: enumValue(CONDITIONS, `CONDITION_${state}`, query) }],
      [!outcome ? "runningCount" : outcome.succeeded ? "succeededCount" : "failedCount"]: 1,
      completionTime: outcome?.at,
    };
  }

  function operation(execution: JobExecution, query: URLSearchParams): object {
    const metadata = { "@type": EXECUTION_TYPE, ...show(execution, query) };
    const error = { code: 10, message: `Task ${execution.name}-task0 failed.` };
    return {
      name: `${region}/operations/${execution.name}`,
      metadata,
      ...(execution.outcome && {
        done: true,
        ...(execution.outcome.succeeded ? { response: metadata } : { error }),
      }),
    };
  }

  const root = `/v2/(?:${regionPath(cloud)}|${region})`;
  const api = await serveGoogleApi([
    [
      `GET ${root}/jobs`,
      ({ query }) =>
        pageOf(
          "jobs",
          [...jobs.keys()].map((job) => ({ name: `${region}/jobs/${job}` })),
          query,
        ),
    ],
    [
      `POST ${root}/jobs/([^/:]+):run`,
      ({ parts: [job = ""], body, query }) => {
        const execution = launch(
          job,
          findJob(job),
          runBody.parse(body).overrides.containerOverrides[0],
          onLine,
        );
        executions.push(execution);
        return operation(execution, query);
      },
    ],
    [`GET ${root}/operations/([^/]+)`, ({ parts, query }) => operation(find(parts[0]), query)],
    [
      `GET ${root}/jobs/([^/]+)/executions`,
      ({ parts: [job], query }) => {
        findJob(job);
        const newestFirst = executions.filter((each) => each.job === job).reverse();
        return pageOf(
          "executions",
          newestFirst.map((each) => show(each, query)),
          query,
        );
      },
    ],
    [
      `GET ${root}/jobs/([^/]+)/executions/([^/:]+)`,
      ({ parts, query }) => show(find(parts[1], parts[0]), query),
    ],
    [
      `POST ${root}/jobs/([^/]+)/executions/([^/:]+):cancel`,
      ({ parts, query }) => {
        const execution = find(parts[1], parts[0]);
        if (execution.outcome) throw new ApiError("FAILED_PRECONDITION", "The execution is not running.");
        execution.terminate();
        return operation(execution, query);
      },
    ],
  ]);
  const killAll = (): void => {
    for (const execution of executions) execution.kill();
  };
  process.once("exit", killAll);
  return {
    ...api,
    jobs,
    executions,
    async stop() {
      process.off("exit", killAll);
      killAll();
      await Promise.all([api.stop(), ...executions.map(({ ended }) => ended)]);
    },
  };
}
