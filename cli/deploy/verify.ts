import { hasData, hasFailedStep, type RunRecord } from "../../functions/runs/record.ts";
import { type AccessWait, isRefusal } from "./access-wait.ts";

/** The dry run failed because Google refused it something. */
class DryRunRefusedError extends Error {}

/** Whether a dry run passes. `dryRun` gives the record of a new one, or undefined if another was under way. */
export async function verifyRelease(
  dryRun: () => Promise<RunRecord | undefined>,
  access: AccessWait,
): Promise<boolean> {
  const attempt = async (): Promise<boolean> => {
    const run = await dryRun();
    if (!run) return false;
    // A stale source says nothing about the deploy, so a caveat alone doesn't fail it.
    if (hasData(run.status) && !hasFailedStep(run)) return true;
    const failed = Object.values(run.steps).filter(({ status }) => status === "failed");
    const refusal = [run.halt?.reason ?? "", ...failed.map(({ detail }) => detail)].find(isRefusal);
    if (refusal) throw new DryRunRefusedError(refusal);
    return false;
  };
  return access.retry("The dry run", attempt).catch((error: unknown) => {
    if (error instanceof DryRunRefusedError) return false;
    throw error;
  });
}
