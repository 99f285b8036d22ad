// The six checks before a manual dbt run: what each finding means.
import * as z from "zod";
import { messageOf } from "../../lib/errors.ts";
import { listSome } from "../../lib/text.ts";

const CHECKS = {
  "scheduled-run": { title: "No scheduled run is in progress", clear: "No run is open." },
  "manual-run": { title: "No other manual run is in progress", clear: "None is running." },
  "dbt-job": { title: "No dbt job execution is running", clear: "None is running." },
  "warehouse-queries": { title: "No dbt query is running in the warehouse", clear: "None is running." },
  deploy: { title: "No deploy is in progress", clear: "None is in progress." },
  commit: { title: "The deployed commit is the branch's latest", clear: "It is the latest." },
};

export type CheckName = keyof typeof CHECKS;
export const CHECK_NAMES = Object.keys(CHECKS) as CheckName[];

export const checkSchema = z.object({
  name: z.string(),
  title: z.string(),
  /** `passed` and `not-applicable` let a run go ahead. */
  status: z.enum(["passed", "not-applicable", "blocked", "unknown"]),
  detail: z.string(),
});
export type ManualCheck = z.output<typeof checkSchema>;

/** What stands in the way, and what might, one phrase each. Or why the question has no meaning here. */
export type Finding = { obstacles: string[]; doubts?: string[] } | { meaningless: string };

export function judge(name: CheckName, result: PromiseSettledResult<Finding>): ManualCheck {
  const check = { name, title: CHECKS[name].title };
  if (result.status === "rejected") return { ...check, status: "unknown", detail: messageOf(result.reason) };
  const finding = result.value;
  if ("meaningless" in finding) return { ...check, status: "not-applicable", detail: finding.meaningless };
  const { obstacles, doubts = [] } = finding;
  if (obstacles.length + doubts.length === 0)
    return { ...check, status: "passed", detail: CHECKS[name].clear };
  const detail = `${listSome([...obstacles, ...doubts], 5)}.`;
  return { ...check, status: obstacles.length > 0 ? "blocked" : "unknown", detail };
}

export function blockingChecks(checks: ManualCheck[]): ManualCheck[] {
  return checks.filter(({ status }) => status === "blocked" || status === "unknown");
}
