import type { Env } from "../../lib/env.ts";
import { UsageError } from "../../lib/errors.ts";
import type { Mode } from "../record.ts";

function isOn(env: Env, variable: string): boolean {
  const value = env[variable]?.trim().toLowerCase() ?? "";
  if (["1", "true", "yes", "on"].includes(value)) return true;
  if (["", "0", "false", "no", "off"].includes(value)) return false;
  // Reading a mistyped switch as off would start a real run.
  throw new UsageError(
    `${variable} is "${env[variable]}". Accepted: 1, true, yes or on; and 0, false, no or off.`,
  );
}

/** The mode for a command that names none. With both switches on, the one that touches less wins. */
export function modeFromEnv(env: Env): Mode | undefined {
  const [simulate, dryRun] = [isOn(env, "WORKFLOW_SIMULATE"), isOn(env, "WORKFLOW_DRY_RUN")];
  if (simulate) return "simulate";
  return dryRun ? "dry-run" : undefined;
}
