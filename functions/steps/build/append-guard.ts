// Stands between the build and dbt, so that a model which appends never runs twice in one run.
import { type AppendDecision, appendCaveat, decideAppend, stopMessage } from "../../dbt/appends/decide.ts";
import { appendsEveryTime } from "../../dbt/appends/traits.ts";
import { type AppendTry, owesHook, type TryNote, tryFinder } from "../../dbt/appends/tries.ts";
import { Graph, type GraphNode } from "../../dbt/graph.ts";
import { type Invocation, isGoodStatus, isInTarget, type NodeReport } from "../../dbt/ledger.ts";
import { isSameVersion } from "../../dbt/table-version.ts";
import { isoTime } from "../../ports/clock.ts";
import { requirePart, type TableVersion } from "../../ports/warehouse.ts";
import type { StepContext } from "../../runner/step.ts";
import { outdatedFinder } from "../../runs/appends/inputs.ts";
import { APPENDS_CHECK } from "../../runs/appends/resume.ts";
import {
  readTableNotes,
  readWriters,
  recordWriters,
  saveTableNotes,
  type TableNotes,
  tableKey,
} from "../../runs/appends/stored.ts";
import type { BuildState } from "../../runs/build-state.ts";
import { recordCaveats } from "../../runs/caveats/record.ts";
import { runId } from "../../runs/keys.ts";
import { clearedByHand } from "../dates/table.ts";
import { settleTries } from "./append-tries.ts";
import { mayHaveLeftQueries, stopQueries } from "./orphaned-queries.ts";

export interface GuardedBuild {
  /** What dbt may be given. */
  ids: string[];
  /** sunup's own reports, on the nodes that it keeps from dbt. */
  reports: Record<string, NodeReport>;
}

interface Ruling extends AppendDecision {
  version: TableVersion;
  /** A full refresh has replaced what this run added. */
  wasRefreshed: boolean;
}

const isFullRefresh = ({ job }: StepContext, node: GraphNode): boolean =>
  job.dbt.full_refresh && !node.traits.includes("never-full-refresh");

const mayRecreate = (node: GraphNode | undefined, note: TryNote | undefined, now: TableVersion): boolean =>
  note?.created !== undefined &&
  isSameVersion(note.created, now) &&
  !node?.traits.includes("never-full-refresh");

const runs = ({ action }: AppendDecision): boolean => action === "run" || action === "recreate";

/** Notes each appending table's version, durably, and decides which of them dbt may build. */
export async function guardAppends(
  context: StepContext,
  state: BuildState,
  ids: string[],
): Promise<GuardedBuild> {
  const { run, services } = context;
  const { plan, ledger } = state;
  const due = ids.filter((id) => appendsEveryTime(plan.graph[id]));
  if (due.length === 0 || run.mode !== "prod") return { ids, reports: {} };
  const nodeOf = (id: string): GraphNode => plan.graph[id] as GraphNode;
  const graph = new Graph(plan.graph);
  const notes = await readTableNotes(services.store, run);
  const finished_at = isoTime(context.clock.nowMs());
  for (const id of due) {
    const [seen, fingerprint] = [notes.code[id], codeOf(state, id)];
    if (!seen || seen.fingerprint !== fingerprint)
      notes.code[id] = { fingerprint, since: seen ? finished_at : "" };
  }
  const rulings = await ruleOn(context, state, notes, ids, due);

  const reports: GuardedBuild["reports"] = {};
  const noted: Record<string, TryNote> = {};
  for (const [id, { action, caveat, version, wasRefreshed }] of rulings) {
    const node = nodeOf(id);
    if (action === "run" || action === "recreate") {
      if (action === "recreate" && node.relation)
        await requirePart(await context.warehouse(), "catalog").dropTable({
          ...node.relation,
          kind: "table",
        });
      noted[id] = {
        before: action === "recreate" ? { state: "absent" } : version,
        table: tableKey(node),
        code: codeOf(state, id),
        has_post_hook: node.traits.includes("has-post-hook"),
        is_full_refresh: isFullRefresh(context, node),
        is_forced: caveat === "possible-duplicates",
      };
      continue;
    }
    // dbt runs a unit test only together with its model.
    const unitTests = graph.childrenOf(id).filter((child) => graph.typeOf(child) === "unit_test");
    const untested = unitTests.filter((test) => ids.includes(test));
    const hasPassed = (test: string): boolean => isGoodStatus(ledger.nodes.get(test)?.report?.status ?? "");
    const guard = action === "kept" && !wasRefreshed && !untested.every(hasPassed) ? "code-changed" : action;
    if (guard === "kept") {
      reports[id] = { status: "success", finished_at, guard };
      for (const test of untested) reports[test] = { status: "pass", finished_at, guard };
      context.log({ severity: "INFO", message: `${node.name} has its rows, and is not run again` });
    } else {
      const why =
        version.state === "unknown" ? version.reason : "its version before the try doesn't settle it";
      const message = stopMessage(node, guard, guard === "outcome-unknown" ? why : "");
      reports[id] = { status: "error", finished_at, guard, message };
    }
  }

  const others = (state.recorded.found[APPENDS_CHECK] ?? []).filter(
    ({ unique_id }) => !rulings.has(unique_id),
  );
  const caveats = [...rulings].flatMap(([id, { caveat }]) =>
    caveat ? appendCaveat(id, nodeOf(id), caveat) : [],
  );
  await recordCaveats(context, APPENDS_CHECK, [...others, ...caveats]);
  notes.tries[context.key] = noted;
  await saveTableNotes(services.store, run, notes);
  const writer = { by: runId(run) };
  await recordWriters(
    services.store,
    Object.keys(noted).map((id) => [nodeOf(id), writer]),
  );

  const blocked = graph.withBlocked(Object.keys(reports).filter((id) => reports[id]?.status === "error"));
  return { ids: ids.filter((id) => !reports[id] && !blocked.has(id)), reports };
}

const codeOf = ({ plan }: BuildState, id: string): string | undefined => plan.code?.[id];

async function ruleOn(
  context: StepContext,
  state: BuildState,
  notes: TableNotes,
  ids: string[],
  due: string[],
): Promise<Map<string, Ruling>> {
  const { run } = context;
  const { plan, ledger } = state;
  const triesOf = tryFinder(ledger.invocations, notes.tries);
  // Two targets may share a table, so a try is left out only if the table's name differs too.
  const isElsewhere = (id: string, { invocation, note }: AppendTry): boolean =>
    !isInTarget(invocation, plan.target) &&
    note?.table !== undefined &&
    note.table.toLowerCase() !== tableKey(plan.graph[id]).toLowerCase();
  const tries = new Map(due.map((id) => [id, triesOf(id).filter((one) => !isElsewhere(id, one))]));
  const versions = await settleTries(context, plan, tries);
  const writerOf = await readWriters(context.services.store);

  /** A full refresh from outside this run, since the latest try. */
  const refreshOf = (id: string): { index: number; at: string } | undefined => {
    const refresh = writerOf(plan.graph[id])?.full_refresh;
    const [latest] = tries.get(id) ?? [];
    if (!refresh || !latest || refresh.by === runId(run) || refresh.at <= latest.invocation.started_at)
      return undefined;
    return {
      ...refresh,
      index: ledger.invocations.findLastIndex(({ started_at }) => started_at < refresh.at),
    };
  };

  const cleared = await clearedByHand(context, state, due);

  const rule = (id: string, isOutdated: (id: string, index: number) => boolean): Ruling => {
    const node = plan.graph[id] as GraphNode;
    const version = versions[id] as TableVersion;
    const own = tries.get(id) ?? [];
    const [latest] = own;
    if (!latest) return { action: "run", version, wasRefreshed: false };
    const refresh = refreshOf(id);
    const index = refresh?.index ?? latest.index;
    const code = latest.note?.code;
    const codeChanged = refresh
      ? (notes.code[id]?.since ?? "") > refresh.at
      : (notes.edited_after[id] ?? 0) > index || (code !== undefined && code !== codeOf(state, id));
    const wasToldOfHook = ledger.invocations
      .slice(index)
      .some(({ nodes }) => nodes[id]?.guard === "hook-due");
    const decision = decideAppend({
      earlier: refresh ? "added" : latest.outcome,
      startsAfresh: isFullRefresh(context, node) || version.state === "absent" || cleared.has(id),
      isOwnTable: !refresh && mayRecreate(node, latest.note, version),
      // One `--rebuild` allows one more append, whatever fails after it.
      isForced: notes.forced[id] === run.attempt && latest.invocation.started_at < run.owner.since,
      wasForced: !refresh && latest.note?.is_forced === true,
      codeChanged,
      inputsChanged: isOutdated(id, index),
      owesHook: !refresh && owesHook(latest) && !wasToldOfHook,
    });
    return { ...decision, version, wasRefreshed: refresh !== undefined };
  };

  // One appending model may be above another, which it puts out of date only if it is built.
  const building = new Set(ids.filter((id) => !tries.get(id)?.length || refreshOf(id)));
  for (;;) {
    const isOutdated = outdatedFinder(run, state, notes, building);
    const rulings = new Map(due.map((id) => [id, rule(id, isOutdated)]));
    const more = [...rulings].filter(([id, ruling]) => runs(ruling) && !building.has(id));
    if (more.length === 0) return rulings;
    for (const [id] of more) building.add(id);
  }
}

/** Once dbt has ended: stops what it left running, and finds out what went in before anything else can write. */
export async function settleAppends(
  context: StepContext,
  state: BuildState,
  invocation: Invocation,
): Promise<void> {
  const { run, services } = context;
  const { plan } = state;
  // A job that is told to stop has seconds left. The next build does all this.
  if (run.mode !== "prod" || context.signal.aborted) return;
  if (mayHaveLeftQueries(invocation)) await stopQueries(context, invocation);
  if (!invocation.intended.some((id) => appendsEveryTime(plan.graph[id]))) return;
  const notes = await readTableNotes(services.store, run);
  const triesOf = tryFinder([invocation], notes.tries);
  const made = Object.keys(notes.tries[invocation.key] ?? {}).map((id): [string, AppendTry[]] => [
    id,
    triesOf(id),
  ]);
  const refreshed = made.filter(([, [one]]) => one?.outcome === "added" && one.note?.is_full_refresh);
  const by = runId(run);
  const at = isoTime(context.clock.nowMs());
  await recordWriters(
    services.store,
    refreshed.map(([id]) => [plan.graph[id] as GraphNode, { by, full_refresh: { at, by } }]),
  );

  const tries = new Map(
    made.filter(([, [one]]) => one?.outcome === "unknown" || one?.note?.before.state === "absent"),
  );
  if (tries.size === 0) return;
  const versions = await settleTries(context, plan, tries);
  await saveTableNotes(services.store, run, notes);
  for (const [id, [one]] of tries) {
    const node = plan.graph[id] as GraphNode;
    if (!one?.report || !owesHook(one) || one.note?.is_full_refresh) continue;
    if (mayRecreate(node, one.note, versions[id] as TableVersion)) continue;
    const message = stopMessage(node, "hook-due", one.report.message);
    invocation.nodes[id] = {
      started_at: invocation.started_at,
      ...one.report,
      status: "error",
      guard: "hook-due",
      message,
    };
  }
}
