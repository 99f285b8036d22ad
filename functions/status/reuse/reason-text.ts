// Why a node was built or reused, in words.
import { DateTime } from "luxon";
import type { ProjectGraph } from "../../dbt/graph.ts";
import type { AlwaysReason, ReuseDecision, ReuseReason } from "../../dbt/reuse/decision.ts";
import { listSome } from "../../lib/text.ts";
import { describeVarying } from "../../warehouse/reads/varying.ts";

export interface ReasonContext {
  graph: ProjectGraph;
  decisions: Record<string, ReuseDecision>;
  zone: string;
}

const WHOLE_RUN: Record<Extract<ReuseReason, { kind: "whole-run" }>["cause"], string> = {
  rebuild: "the run was given --rebuild",
  "full-refresh": "the run is a full refresh",
  backfill: "the run is a backfill",
  "past-date": "the run is for a past date",
  "damaged-fingerprints": "the stored fingerprints could not be read",
  "start-hooks": "the project's on-run-start hooks could not be run first",
  "unrepeatable-hooks":
    "the on-run-start hooks may change the inputs, and an extra run of the project's hooks could double or lose rows",
};

export function alwaysText({ rule, text = "", line = 1 }: AlwaysReason): string {
  switch (rule) {
    case "jinja-clock":
      return "its Jinja reads the clock, chance or dbt's invocation id";
    case "snapshot":
      return "it is a snapshot";
    case "microbatch":
      return "it is a microbatch model";
    case "python":
      return "it is a Python model";
    case "materialization":
      return `sunup can't tell what its materialization does${text && ` (${text})`}`;
    case "appends":
      return "each of its builds may append the same rows again";
    case "expires":
      return "its table or its partitions expire";
    case "hook":
      return "it has a hook that does more than grant";
    case "wide-grant":
      return `a hook of ${text} grants on other tables than its own`;
    case "sql-header":
      return "it has a sql_header";
    case "jinja-writes":
      return "its Jinja may write to the warehouse";
    case "setting":
      return `its ${text} reads the clock, chance or another table`;
    case "written-by-hook":
      return `a hook or Jinja may write a table that it needs${text && ` (${text})`}`;
    case "plugin":
      return `a plugin loads its source ${text} during the build`;
    case "end-hook":
      return "an on-run-end hook rewrites tables from dbt's results or graph, or under names that it computes";
    case "session-hook":
      return "an on-run-start hook sets up the session from a query";
    case "revoking-hook":
      return "an on-run-start hook revokes grants that only a build may give back";
    case "always_build":
      return "reuse.always_build selects it";
    default:
      return describeVarying({ kind: rule, text, line });
  }
}

/** "at 02:14", or "on 11 March at 02:14" when the decision came on another day. */
function when(time: string | undefined, decidedAt: string, zone: string): string {
  if (!time) return "since its last build";
  const at = DateTime.fromISO(time, { zone, locale: "en-US" });
  const isSameDay = at.hasSame(DateTime.fromISO(decidedAt, { zone }), "day");
  return at.toFormat(isSameDay ? "'at' HH:mm" : "'on' d MMMM 'at' HH:mm");
}

/** What follows "because". */
export function causeText({ reason, decided_at, last }: ReuseDecision, context: ReasonContext): string {
  const { graph, decisions, zone } = context;
  const nameOf = (id: string): string => graph[id]?.name ?? id;
  switch (reason.kind) {
    case "unchanged": {
      const built = last && DateTime.fromISO(last.built_at, { zone, locale: "en-US" }).toFormat("d MMMM");
      const all = reason.ran_hooks ? ", though dbt ran it once in order to run the project's hooks" : "";
      return `nothing has changed since ${built ?? "its last build"}${all}`;
    }
    case "always":
      return alwaysText(reason);
    case "whole-run":
      return WHOLE_RUN[reason.cause];
    case "no-record":
      return "there are no fingerprints of its last build";
    case "was-always":
      return "it was always built until now, and reuse needs one build to compare with";
    case "code":
      return reason.values
        ? `${listSome(reason.values, 3)} changed`
        : "its file or config changed, or a macro, hook or dbt setting that it depends on";
    case "compiled":
      return reason.unknown
        ? "its compiled SQL could not be compared with the last"
        : "its Jinja compiles to other SQL than its last build ran";
    case "max-age":
      return "its last build is older than reuse.max_age";
    case "definitions":
      return "a type, an operator or the time zone changed in the warehouse";
    case "definitions-unknown":
      return `sunup can't tell whether the warehouse's types and operators changed: ${reason.why}`;
    case "upstream": {
      const origin = decisions[reason.origin];
      const depends = `it depends on ${nameOf(reason.origin)}`;
      if (!origin || ["upstream", "unchanged"].includes(origin.reason.kind))
        return `${depends}, which is built too`;
      const cause = causeText(origin, context);
      if (origin.reason.kind === "input-changed" || "values" in origin.reason)
        return `${cause}, and it depends on that through ${nameOf(reason.parent)}`;
      return `${depends}, which is ${origin.reason.kind === "always" ? "always built" : "built too"}: ${cause}`;
    }
    case "input-changed":
      return `${nameOf(reason.input)}${graph[reason.input]?.materialized === "view" ? " or what it reads" : ""} changed ${when(reason.changed_at, decided_at, zone)}`;
    case "input-unknown":
      return `sunup can't tell whether ${nameOf(reason.input)} changed: ${reason.why}`;
    case "output-changed":
      return `something else changed its table or view ${when(reason.changed_at, decided_at, zone)}`;
    case "output-missing":
      return "its table or view was missing";
    case "output-unknown":
      return `sunup can't tell whether its table is as it was built: ${reason.why}`;
    case "catching-up":
      return "what it writes depends on its own table, which its last build changed";
    case "unrestored":
      return "a backfill or a run for a past date has written its table, or one above it";
    case "unit-test":
      return `dbt runs its unit test ${nameOf(reason.test)} only together with it`;
    case "order":
      return `${nameOf(reason.reader)} reads ${nameOf(reason.writer)} without ref, and dbt keeps their order only if all above them is built`;
    case "again":
      return "this run had to build it again";
    case "runs-hooks":
      return "dbt runs the project's hooks only with a node, and this one is the most harmless";
  }
}

export function decisionSentence(decision: ReuseDecision, context: ReasonContext): string {
  const cause = causeText(decision, context).replace(/\.$/, "");
  if (decision.outcome === "reused") return `Reused: ${cause}.`;
  if (decision.reason.kind === "unchanged")
    return `Built for the audit, and would have been reused: ${cause}.`;
  return decision.reason.kind === "always" ? `Always built: ${cause}.` : `Built because ${cause}.`;
}
