// Keeps reuse from taking what `sunup dbt` built for a run's own build.
import { NIGHTLY } from "../../config/jobs.ts";
import { recordKey } from "../../dbt/reuse/last-success.ts";
import type { RunResults } from "../../dbt/run-results.ts";
import { latestPlan } from "../dates/missing.ts";
import type { Services } from "../services.ts";
import { forgetBuilds } from "./fingerprints.ts";

export async function forgetManualBuilds(services: Services, { results }: RunResults): Promise<void> {
  const plan = await latestPlan(services, NIGHTLY);
  if (!plan) return;
  const built = results.filter(
    ({ unique_id, status }) => plan.graph[unique_id]?.relation && status !== "skipped",
  );
  await forgetBuilds(
    services.store,
    plan.target,
    built.map(({ unique_id }) => recordKey(plan, unique_id)),
  );
}
