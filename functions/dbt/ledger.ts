// What became of each node: a fold of the records that invocations and resumes leave behind.
import * as z from "zod";
import { type DocumentOf, defineFormat } from "../store/documents.ts";

export const nodeReportSchema = z.object({
  /** dbt's status, or `started` for a node that hasn't reported back. */
  status: z.string(),
  started_at: z.string().optional(),
  finished_at: z.string().optional(),
  thread: z.string().optional(),
  seconds: z.number().optional(),
  /** Kept for failures and warnings only. */
  message: z.string().optional(),
  failures: z.number().optional(),
  /** For a test that failed or warned: the query that shows its rows. */
  sql: z.string().optional(),
  bytes_billed: z.number().optional(),
  slot_ms: z.number().optional(),
  rows_affected: z.number().optional(),
  /** For a microbatch model: the start of the earliest batch that this invocation began. */
  first_batch: z.string().optional(),
  /** For an appending model: why sunup did not let it run, or run again. `kept` means that its rows are in. */
  guard: z.enum(["kept", "hook-due", "code-changed", "outcome-unknown"]).optional(),
  /** It was not built, and `status` is that of its last build, whose artifacts are in the store's `folder`. */
  reused: z.object({ built_at: z.string(), folder: z.string() }).optional(),
});

export const invocationFormat = defineFormat(1, {
  key: z.string(),
  dbt_invocation_id: z.string().nullable(),
  started_at: z.string(),
  saved_at: z.string(),
  /** Null while dbt runs, and for good if the job was killed. */
  ended_at: z.string().nullable(),
  intended: z.array(z.string()),
  /** Nodes and hooks (`operation.…`), by unique id. */
  nodes: z.record(z.string(), nodeReportSchema),
  /** sunup made every report itself, so no hook has run. */
  without_dbt: z.boolean().optional(),
  /** The plan's target at the time. An older sunup recorded none. */
  target: z.string().optional(),
  /** The code fingerprint of each intended node, from this dbt's own manifest. An older sunup recorded none. */
  code: z.record(z.string(), z.string()).optional(),
  /** The compiled fingerprints of the nodes that need one. */
  compiled: z.record(z.string(), z.string()).optional(),
  /** Why dbt stopped short, when no node is to blame. */
  fault: z.object({ message: z.string(), killed: z.boolean() }).nullable(),
});

export type NodeReport = z.output<typeof nodeReportSchema>;
export type Invocation = DocumentOf<typeof invocationFormat>;
export type Fault = NonNullable<Invocation["fault"]>;

export type LedgerRecord =
  | { kind: "build"; invocation: Invocation; live: boolean }
  /** A resume also clears every failure and resets the retry budgets. */
  | { kind: "invalidate"; ids: string[]; resume: boolean }
  /** The code of these nodes, or of one above them, has changed. What failed gets its tries again. */
  | { kind: "edit"; ids: string[] };

export interface NodeState {
  outcome: "succeeded" | "failed" | "unknown" | "running" | "unbuilt";
  /** Tries since the last resume. */
  attempts: number;
  /** Whether an invocation since the last resume was given it. */
  intended: boolean;
  /** Its latest report, and the invocation that made it. */
  report?: NodeReport;
  invocation?: string;
  /** The code fingerprint that it was last built or tried from. */
  code?: string;
  compiled?: string;
  /** Its latest failure, also after it recovered. */
  failure?: NodeReport;
  /** For a microbatch model: batches from here on may be missing. */
  gapFrom?: string;
  /** It was marked for rebuilding after its latest report, so none of that work can be kept. */
  invalidated?: boolean;
}

export interface Ledger {
  nodes: Map<string, NodeState>;
  invocations: Invocation[];
  /** The latest fault. It is `open` until a later invocation ends without one, and a resume allows another try. */
  fault?: Fault & { open: boolean; resumed: boolean };
  /** Invocations since the last resume, and how many of the latest in a row moved nothing forward. */
  builds: number;
  stalls: number;
  lastEndedAt?: string;
}

// An unknown status is never success.
const GOOD_STATUSES = new Set(["success", "pass", "warn", "no-op", "reused"]);
const JOB_LOST: Fault = { message: "The job was killed while dbt ran.", killed: true };

export const isGoodStatus = (status: string): boolean => GOOD_STATUSES.has(status);
export const isHook = (id: string): boolean => id.startsWith("operation.");

/** What an invocation built in another target says nothing about this one. */
export const isInTarget = (invocation: Invocation, target: string | undefined): boolean =>
  (invocation.target ?? target) === target;

export const wasKilled = ({ ended_at, fault }: Invocation): boolean =>
  ended_at === null || fault?.killed === true;

export const hasFailedHook = ({ nodes }: Invocation): boolean =>
  Object.entries(nodes).some(([id, { status }]) => isHook(id) && !isGoodStatus(status));

export function outcomeOf(ledger: Ledger, id: string): NodeState["outcome"] {
  return ledger.nodes.get(id)?.outcome ?? "unbuilt";
}

export function reusedNodes({ nodes }: Ledger): string[] {
  return [...nodes].flatMap(([id, { outcome, report }]) =>
    outcome === "succeeded" && report?.reused ? id : [],
  );
}

/** A node counts as built only from the code that `planned` gives for it. */
export function foldLedger(records: LedgerRecord[], planned: Record<string, string> = {}): Ledger {
  const ledger: Ledger = { nodes: new Map(), invocations: [], builds: 0, stalls: 0 };
  for (const record of records) {
    if (record.kind === "build") foldBuild(ledger, record.invocation, record.live);
    else if (record.kind === "edit") foldEdit(ledger, record.ids);
    else foldInvalidation(ledger, record.ids, record.resume);
  }
  const outdated = [...ledger.nodes].filter(
    ([id, { outcome, code }]) => outcome === "succeeded" && code && planned[id] && code !== planned[id],
  );
  foldInvalidation(
    ledger,
    outdated.map(([id]) => id),
    false,
  );
  return ledger;
}

function stateOf(ledger: Ledger, id: string): NodeState {
  const state = ledger.nodes.get(id) ?? { outcome: "unbuilt", attempts: 0, intended: false };
  ledger.nodes.set(id, state);
  return state;
}

function foldBuild(ledger: Ledger, invocation: Invocation, live: boolean): void {
  const intended = new Set(invocation.intended);
  let progressed = false;
  for (const id of [...intended, ...Object.keys(invocation.nodes).filter(isHook)]) {
    const state = stateOf(ledger, id);
    const report = invocation.nodes[id];
    const before = state.outcome;
    state.intended = true;
    // A killed job loses its last reports, so a node without one may have been tried.
    if (!report && !live && invocation.ended_at === null) state.code ??= invocation.code?.[id];
    if (!report || report.status === "skipped") {
      // It was listed because an ancestor was to be rebuilt, which voids an earlier success.
      if (before === "succeeded" && !isHook(id)) state.outcome = "unbuilt";
      continue;
    }
    foldReport(state, report, live);
    state.invocation = invocation.key;
    state.code = invocation.code?.[id];
    state.compiled = invocation.compiled?.[id];
    // Hooks run in every invocation, so a hook's success is news only after its failure.
    const isNews = before !== "succeeded" && (!isHook(id) || state.failure !== undefined);
    if (state.outcome !== "succeeded" || isNews) progressed = true;
  }
  ledger.invocations.push(invocation);
  if (live) return;

  const fault = invocation.ended_at === null ? JOB_LOST : invocation.fault;
  if (fault) ledger.fault = { ...fault, open: true, resumed: false };
  else if (ledger.fault?.open && !invocation.without_dbt) {
    ledger.fault.open = false;
    progressed = true;
  }
  ledger.builds++;
  ledger.stalls = progressed ? 0 : ledger.stalls + 1;
  ledger.lastEndedAt = invocation.ended_at ?? invocation.saved_at;
}

function foldReport(state: NodeState, report: NodeReport, live: boolean): void {
  state.report = report;
  state.invalidated = false;
  if (isGoodStatus(report.status)) {
    state.outcome = "succeeded";
    state.gapFrom = undefined;
    return;
  }
  state.attempts++;
  state.gapFrom = [state.gapFrom, report.first_batch].filter(Boolean).sort()[0];
  if (report.status !== "started") {
    state.outcome = "failed";
    state.failure = report;
  } else if (live) {
    state.outcome = "running";
  } else {
    state.outcome = "unknown";
  }
}

function foldEdit(ledger: Ledger, ids: string[]): void {
  for (const id of ids)
    Object.assign(stateOf(ledger, id), { outcome: "unbuilt", attempts: 0, invalidated: true });
}

function foldInvalidation(ledger: Ledger, ids: string[], resume: boolean): void {
  for (const id of ids) {
    const state = stateOf(ledger, id);
    state.invalidated = true;
    if (state.outcome === "succeeded") state.outcome = "unbuilt";
  }
  if (!resume) return;
  for (const state of ledger.nodes.values()) {
    state.attempts = 0;
    state.intended = false;
    if (state.outcome !== "succeeded") state.outcome = "unbuilt";
  }
  if (ledger.fault) ledger.fault.resumed = true;
  ledger.builds = 0;
  ledger.stalls = 0;
  ledger.lastEndedAt = undefined;
}
