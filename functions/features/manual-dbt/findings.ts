// Gathers what the six checks judge.
import { jobNames } from "../../config/job-settings.ts";
import { configOf, type Release } from "../../config/release.ts";
import type { Config } from "../../config/schema.ts";
import { connectGithub } from "../../integrations/connect.ts";
import { shorten } from "../../lib/text.ts";
import type { Platform } from "../../ports/platform.ts";
import { WarehouseError } from "../../ports/warehouse.ts";
import { dbtLockHolder } from "../../runs/dbt-lock.ts";
import { readJobState } from "../../runs/job-state.ts";
import { runId } from "../../runs/keys.ts";
import { type Services, servicesFor } from "../../runs/services.ts";
import { readRun } from "../../runs/update.ts";
import { deployInProgress } from "../../store/deploy-record.ts";
import { isDeployed } from "../../tasks/events.ts";
import { CHECK_NAMES, type CheckName, type Finding, judge, type ManualCheck } from "./checks.ts";
import { type ManualRun, runningManualRuns } from "./record.ts";

type Finder = (services: Services, config: Config, release: Release) => Promise<Finding>;

const NO_CLOUD = { meaningless: "This run is not in the cloud." };

async function scheduledRuns(services: Services, config: Config): Promise<Finding> {
  const found = { obstacles: [] as string[], doubts: [] as string[] };
  for (const job of jobNames(config)) {
    const { turn: slot } = await readJobState(services, job);
    if (!slot) continue;
    const name = { job, scheduled_at: slot.scheduled_at };
    const run = await readRun(services, name);
    const hasTakenItsRun = run?.owner.execution === slot.execution;
    if (hasTakenItsRun && run.ended_at !== null) continue;
    const liveness = await services.executions.liveness(slot.execution);
    if (liveness === "running")
      found.obstacles.push(`${runId(name)} is ${hasTakenItsRun ? run.status : "starting"}`);
    if (liveness === "unknown")
      found.doubts.push(`${runId(name)} is open, and its execution can't be looked up`);
  }
  return found;
}

export function manualRunsFinding(runs: ManualRun[]): Finding {
  return {
    obstacles: runs.map(({ id, by, args }) => `${by} is running dbt ${shorten(args.join(" "), 80)} (${id})`),
  };
}

async function dbtJobs(services: Services): Promise<Finding> {
  const [handles, holder] = await Promise.all([services.jobs.running(), dbtLockHolder(services)]);
  const others = handles.filter((handle) => handle !== holder?.handle);
  return {
    obstacles: [
      ...(holder ? [`The dbt lock is held for ${holder.purpose}`] : []),
      ...others.map((handle) => `The job execution ${handle} is running`),
    ],
  };
}

async function warehouseQueries(services: Services, config: Config): Promise<Finding> {
  const warehouse = await services.warehouse(config);
  const { runningQueries, dialect } = warehouse;
  if (!runningQueries)
    return { meaningless: `sunup can't list the queries of this ${dialect.title} target.` };
  // Even a read would lock the file for a moment, and fail a dbt that opens it just then.
  const holder = warehouse.isLocalFile ? await dbtLockHolder(services) : undefined;
  if (holder) return { obstacles: [`The ${warehouse.dialect.title} file is in use for ${holder.purpose}`] };
  try {
    const running = await runningQueries.list();
    return { obstacles: running.map(({ description }) => description) };
  } catch (error) {
    if (warehouse.isLocalFile && error instanceof WarehouseError && error.fault === "missing")
      return { obstacles: [] };
    throw error;
  }
}

async function deploys({ store, clock }: Services, _: Config, release: Release): Promise<Finding> {
  if (!isDeployed(release)) return NO_CLOUD;
  const marker = await deployInProgress(store, clock.nowMs());
  return { obstacles: marker ? [`${marker.by} has been deploying since ${marker.started_at}`] : [] };
}

async function commit({ env }: Services, { github }: Config, release: Release): Promise<Finding> {
  if (!isDeployed(release)) return NO_CLOUD;
  if (!github) return { meaningless: "No repository is configured under github." };
  if (!release.commit) return { obstacles: [], doubts: ["The release was not deployed from a git checkout"] };
  const head = await connectGithub(env, github, { timeoutMs: 10_000 }).head();
  const behind = `${release.commit.slice(0, 12)} is deployed, but ${github.branch} is at ${head.slice(0, 12)}`;
  return { obstacles: head === release.commit ? [] : [behind] };
}

const FINDERS: Record<CheckName, Finder> = {
  "scheduled-run": scheduledRuns,
  "manual-run": async (services) => manualRunsFinding(await runningManualRuns(services)),
  "dbt-job": dbtJobs,
  "warehouse-queries": warehouseQueries,
  deploy: deploys,
  commit,
};

/** All six, in order, whatever each finds. `config` is for a run with a target of its own. */
export async function evaluateChecks(platform: Platform, config?: Config): Promise<ManualCheck[]> {
  const services = servicesFor(platform, "prod");
  const release = await platform.currentRelease();
  const evaluate = async (name: CheckName): Promise<ManualCheck> => {
    const [result] = await Promise.allSettled([
      FINDERS[name](services, config ?? configOf(release), release),
    ]);
    const check = judge(name, result);
    return { ...check, detail: services.redact(check.detail) };
  };
  return Promise.all(CHECK_NAMES.map(evaluate));
}
