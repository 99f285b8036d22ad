// All that `sunup why` says about a node, as data.
import pLimit from "p-limit";
import type { ProjectGraph } from "../../dbt/graph.ts";
import { isGoodStatus } from "../../dbt/ledger.ts";
import type { ReuseDecision } from "../../dbt/reuse/decision.ts";
import { secondsOf } from "../../estimate/learn.ts";
import { UsageError } from "../../lib/errors.ts";
import { maskFields } from "../../lib/mask-fields.ts";
import { median } from "../../lib/statistics.ts";
import { count, listSome, shorten, suggestion } from "../../lib/text.ts";
import { contextOf, type RunContext } from "../../runs/context.ts";
import { listTicks } from "../../runs/job-state.ts";
import { refOf } from "../../runs/record.ts";
import { readRunReuse, undefinedIfDamaged } from "../../runs/reuse/decisions.ts";
import { readRun } from "../../runs/update.ts";
import { inspectSnapshot, type RunSnapshot } from "../../status/view.ts";
import { type NodeOutcome, nodeOutcome, type RunFacts } from "./outcome.ts";

const EARLIER_RUNS = 7;

export interface NodeNight extends NodeOutcome {
  run_date: string;
  scheduled_at: string;
  /** Null unless it was built. */
  seconds: number | null;
}

export interface NodeExplanation extends NodeNight {
  unique_id: string;
  name: string;
  file: string | null;
  job: string;
  time_zone: string;
  /** What reuse decided, as data. */
  cause: ReuseDecision["reason"] | null;
  /** Further lines for a person. */
  detail: string[];
  /** The last build before this run, where reuse has it on record. */
  last_built_at: string | null;
  /** The median of its earlier builds. */
  usual_seconds: number | null;
  /** This run and those before it, newest first. */
  nights: NodeNight[];
}

/** A unique id, a name with or without its version, or the path of its file. */
function findNode(wanted: string, graph: ProjectGraph): string {
  if (Object.hasOwn(graph, wanted)) return wanted;
  const nodes = Object.entries(graph);
  const bare = wanted
    .trim()
    .replace(/^source:/, "")
    .toLowerCase();
  const named = nodes.filter(([, { name }]) => name.toLowerCase() === bare);
  const others = nodes.filter(
    ([, { type, name, file }]) =>
      file === wanted || (type === "model" && name.toLowerCase().startsWith(`${bare}.v`)),
  );
  const ids = (named.length > 0 ? named : others).map(([id]) => id);
  if (ids.length > 1) throw new UsageError(`${wanted} could mean ${listSome(ids)}. Give the unique id.`);
  if (ids[0]) return ids[0];
  const known = /^(model|seed|snapshot|source|test|unit_test)\./.test(wanted)
    ? Object.keys(graph)
    : nodes.map(([, { name }]) => name);
  throw new UsageError(`The run has no node named ${wanted}.${suggestion(shorten(wanted, 200), known)}`);
}

export async function readRunFacts(snapshot: RunSnapshot): Promise<RunFacts | undefined> {
  const { context, buildState: state, pending } = snapshot;
  if (!state || !pending) return undefined;
  const { run, services, job } = context;
  const { nodes: decisions, audit } = (await readRunReuse(services.store, run)) ?? {};
  return { run, state, pending, decisions, audit, zone: job.schedule.time_zone };
}

const readFacts = (context: RunContext): Promise<RunFacts | undefined> =>
  inspectSnapshot(context).then(readRunFacts);

function nightOf(id: string, facts: RunFacts): NodeNight {
  const { run_date, scheduled_at } = facts.run;
  const outcome = nodeOutcome(id, facts);
  const report = facts.state.ledger.nodes.get(id)?.report;
  const seconds = outcome.outcome === "built" && report ? secondsOf(report) : null;
  return { ...outcome, run_date, scheduled_at, seconds };
}

async function earlierNights({ services, run }: RunContext, id: string): Promise<NodeNight[]> {
  const ticks = (await listTicks(services, run.job)).filter((tick) => tick < run.scheduled_at);
  const read = async (scheduled_at: string): Promise<NodeNight | undefined> => {
    const earlier = await readRun(services, { job: run.job, scheduled_at });
    const facts = earlier && (await readFacts(contextOf(services, refOf(earlier), earlier)));
    return facts && nightOf(id, facts);
  };
  // Few at once, since each holds the project's whole graph.
  const nights = await pLimit(2).map(ticks.slice(-EARLIER_RUNS).reverse(), (tick) =>
    read(tick).catch(undefinedIfDamaged),
  );
  return nights.flatMap((night) => night ?? []);
}

export function nodeDetail(id: string, facts: RunFacts): string[] {
  const { run, state, pending } = facts;
  const { outcome } = nodeOutcome(id, facts);
  const report = state.ledger.nodes.get(id)?.report;
  const failure = pending.failures.find(({ unique_id }) => unique_id === id);
  const waits = run.waits.filter(({ name }) => pending.held[name]?.includes(id));
  return [
    ...(facts.audit?.different ?? [])
      .filter(({ unique_id }) => unique_id === id)
      .map(({ detail }) => `It came out different: ${detail}`),
    ...(facts.audit?.unchecked ?? [])
      .filter(({ unique_id }) => unique_id === id)
      .map(({ detail }) => `The audit could not compare it: ${detail}`),
    ...(failure && outcome === "failed" ? shorten(failure.message, 2000).split("\n") : []),
    ...(failure?.state === "recovered" ? [`It failed earlier in this run: ${failure.reason}.`] : []),
    ...(report?.rows_affected !== undefined && report.rows_affected >= 0 && isGoodStatus(report.status)
      ? [`It wrote ${count(report.rows_affected, "row")}.`]
      : []),
    ...waits.map(({ name, detail }) => `${name}: ${detail}`),
    ...pending.caveats.filter(({ unique_id }) => unique_id === id).map(({ message }) => message),
  ];
}

export async function explainNode(context: RunContext, wanted: string): Promise<NodeExplanation> {
  const { job, run_date } = context.run;
  const facts = await readFacts(context);
  if (!facts)
    throw new UsageError(`The ${job} run for ${run_date} has not read the dbt project. See sunup status.`);
  const { graph } = facts.state.plan;
  const id = findNode(wanted, graph);
  const tonight = nightOf(id, facts);
  const earlier = await earlierNights(context, id);
  const { last, reason: cause = null } = facts.decisions?.[id] ?? {};
  const times = earlier.flatMap(({ seconds }) => seconds ?? []);
  const explanation = {
    unique_id: id,
    name: graph[id]?.name ?? id,
    file: graph[id]?.file ?? null,
    job,
    time_zone: facts.zone,
    ...tonight,
    cause,
    detail: nodeDetail(id, facts),
    last_built_at: last?.built_at ?? null,
    usual_seconds: times.length > 0 ? median(times) : (last?.seconds ?? null),
    nights: [tonight, ...earlier],
  };
  return maskFields(explanation, context.services.redact);
}
