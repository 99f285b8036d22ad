// A run's record outlives its logs and artifacts, which go after the config's `retention`.
import type { RunContext } from "../runs/context.ts";
import { invocationFolder } from "../runs/keys.ts";

export const EXPIRED = "This run's logs and dbt artifacts have expired. See retention in sunup.yml.";

/** The shortest retention. A younger job with no files was killed before it wrote any. */
const YOUNGEST_EXPIRY_MS = 7 * 86_400_000;

/** Judged by the job that made the plan, since a resume that plans again has files of its own. */
export async function haveArtifactsExpired({ run, services }: RunContext): Promise<boolean> {
  const key = run.plan?.invocation ?? run.invocations[0]?.key;
  const job = run.invocations.find((invocation) => invocation.key === key);
  if (!job || services.clock.nowMs() - Date.parse(job.started_at) < YOUNGEST_EXPIRY_MS) return false;
  return (await services.store.list(invocationFolder(run, job.key))).length === 0;
}
