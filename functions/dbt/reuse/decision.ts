// Why a node was built or reused, as data. Every sentence about reuse is made from it.
import * as z from "zod";

/** Each stands for a kind of hook that keeps every node from being reused. */
export const RULES_FOR_ALL_NODES = ["wide-grant", "end-hook", "session-hook", "revoking-hook"] as const;

/** Why a node is built every time, whatever has changed. */
export const alwaysSchema = z.object({
  kind: z.literal("always"),
  rule: z.enum([
    ...["clock", "chance", "session", "file", "function", "table", "unreadable", "jinja-clock"],
    ...["snapshot", "microbatch", "python", "materialization", "appends", "expires"],
    ...["hook", "sql-header", "jinja-writes", "setting", "written-by-hook", "plugin", "always_build"],
    ...RULES_FOR_ALL_NODES,
  ] as const),
  /** What it reads or is: `current_date`, a relation's name, a materialization. */
  text: z.string().optional(),
  /** In its compiled SQL. */
  line: z.number().optional(),
});

const reasonSchema = z.discriminatedUnion("kind", [
  /** It was reused, or in an audit would have been. With `ran_hooks`, dbt ran it only to run the start hooks. */
  z.object({ kind: z.literal("unchanged"), ran_hooks: z.boolean().optional() }),
  alwaysSchema,
  /** Nothing is reused in this build. */
  z.object({
    kind: z.literal("whole-run"),
    cause: z.enum([
      "rebuild",
      "full-refresh",
      "backfill",
      "past-date",
      "damaged-fingerprints",
      "start-hooks",
      "unrepeatable-hooks",
    ]),
  }),
  /** No success of it is on record. */
  z.object({ kind: z.literal("no-record") }),
  /** Its last build was as an always-built node, of which less is recorded. */
  z.object({ kind: z.literal("was-always") }),
  /** `values` names those that changed, such as "the var rate". */
  z.object({ kind: z.literal("code"), values: z.array(z.string()).optional() }),
  /** Its compiled SQL differs, or with `unknown` could not be compared. */
  z.object({ kind: z.literal("compiled"), unknown: z.boolean().optional() }),
  z.object({ kind: z.literal("max-age") }),
  /** The warehouse's types, operators or time zone differ, or could not be read. */
  z.object({ kind: z.literal("definitions") }),
  z.object({ kind: z.literal("definitions-unknown"), why: z.string() }),
  /** `parent` is being built. `origin` is the node above that is built for a reason of its own. */
  z.object({ kind: z.literal("upstream"), parent: z.string(), origin: z.string() }),
  /** `input` is a unique id, or the name of a relation outside dbt's graph. */
  z.object({ kind: z.literal("input-changed"), input: z.string(), changed_at: z.string().optional() }),
  z.object({ kind: z.literal("input-unknown"), input: z.string(), why: z.string() }),
  /** Something else has written to its table, or dropped it. */
  z.object({ kind: z.literal("output-changed"), changed_at: z.string().optional() }),
  z.object({ kind: z.literal("output-missing") }),
  z.object({ kind: z.literal("output-unknown"), why: z.string() }),
  /** It looks at its own table, and its last build changed that. */
  z.object({ kind: z.literal("catching-up") }),
  /** A backfill or a run for a past date has left it to be built again. */
  z.object({ kind: z.literal("unrestored") }),
  /** dbt runs a unit test only together with its model. */
  z.object({ kind: z.literal("unit-test"), test: z.string() }),
  /** `reader` reads the table of `writer` without ref, both are built, and this node lies above one of them. */
  z.object({ kind: z.literal("order"), writer: z.string(), reader: z.string() }),
  /** This run has tried it before, or has marked it for rebuilding. */
  z.object({ kind: z.literal("again") }),
  /** dbt runs the project's hooks only around a node. */
  z.object({ kind: z.literal("runs-hooks") }),
]);

/** A node's last success, and what that cost. */
export const lastBuildSchema = z.object({
  /** A run id. */
  run: z.string(),
  built_at: z.string(),
  seconds: z.number().optional(),
  bytes_billed: z.number().optional(),
  slot_ms: z.number().optional(),
});

export const decisionSchema = z.object({
  /** `built` means that it was left to dbt. The ledger says how that went. */
  outcome: z.enum(["reused", "built"]),
  reason: reasonSchema,
  decided_at: z.string(),
  last: lastBuildSchema.optional(),
});

export const auditSchema = z.object({
  /** The nodes that would have been reused, by how they came out. */
  same: z.array(z.string()),
  different: z.array(z.object({ unique_id: z.string(), detail: z.string() })),
  unchecked: z.array(z.object({ unique_id: z.string(), detail: z.string() })),
  /** The job's audits in a row that found no difference, up to this one. One that compared nothing doesn't count. */
  clean_in_a_row: z.number(),
});

export type AlwaysReason = z.output<typeof alwaysSchema>;
export type ReuseReason = z.output<typeof reasonSchema>;
export type ReuseDecision = z.output<typeof decisionSchema>;
export type ReuseAudit = z.output<typeof auditSchema>;
