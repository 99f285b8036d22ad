// Generates whole nights. It shares no code with the estimator, whose model of dbt it must not flatter.
import { foldLedger, type Invocation, type NodeReport } from "../../../functions/dbt/ledger.ts";
import type { RunTimeline, TimelineWait } from "../../../functions/estimate/run-timeline.ts";
import { isoTime } from "../../../functions/ports/clock.ts";
import { LATE_SOURCE, type Luck, type SyntheticProject } from "./project.ts";

const [SECOND, MINUTE, DAY] = [1000, 60_000, 86_400_000];
const FIRST_TICK_MS = Date.parse("2025-01-01T09:00:00Z");
const THREADS = 6;
const BACKOFF_MS = 30 * SECOND;

export interface WholeNight {
  night: RunTimeline;
  endedAtMs: number;
  arrivedAtMs: number;
  failed: boolean;
}

function arrivalMinutes(day: number, luck: Luck): number {
  const date = new Date(FIRST_TICK_MS + day * DAY);
  const weekday = [-45, 70, 0, 0, 0, 15, -45][date.getUTCDay()] ?? 0;
  const monthEnd = new Date(date.getTime() + DAY).getUTCDate() === 1 ? 100 : 0;
  const outlier = luck.uniform() < 0.03 ? 180 + 360 * luck.uniform() : 0;
  return 80 + 0.15 * day + weekday + monthEnd + 60 * luck.logNormal(0.55) + outlier;
}

/** One dbt process. Ready nodes are taken in random order, and one try in 500 fails. */
function invoke(
  { plan }: SyntheticProject,
  intended: string[],
  launchMs: number,
  durationMs: (id: string) => number,
  luck: Luck,
): Invocation {
  const nodes: Record<string, NodeReport> = {};
  const unbuilt = new Set(intended);
  const queued = new Set(
    intended
      .map((id) => ({ id, rank: luck.uniform() }))
      .sort((a, b) => a.rank - b.rank)
      .map(({ id }) => id),
  );
  const isReady = (id: string): boolean =>
    (plan.graph[id]?.parents ?? []).every(
      (parent) =>
        !unbuilt.has(parent) &&
        (id.startsWith("test.") || !unbuilt.has(parent.replace("model.shop.m", "test.shop.t"))),
    );
  const threads = Array.from({ length: THREADS }, (_, index) => ({
    name: `Thread-${index}`,
    id: "",
    endsMs: 0,
  }));
  let nowMs = launchMs + 40 * SECOND * luck.logNormal(0.25);
  for (;;) {
    for (const thread of threads.filter(({ id }) => !id)) {
      const id = [...queued].find(isReady);
      if (!id) break;
      queued.delete(id);
      Object.assign(thread, { id, endsMs: nowMs + durationMs(id) });
      const status = luck.uniform() < 0.002 ? "error" : "success";
      nodes[id] = {
        status,
        thread: thread.name,
        started_at: isoTime(nowMs),
        finished_at: isoTime(thread.endsMs),
      };
    }
    const [first] = threads.filter(({ id }) => id).sort((a, b) => a.endsMs - b.endsMs);
    if (!first) break;
    nowMs = first.endsMs;
    if (nodes[first.id]?.status === "success") unbuilt.delete(first.id);
    first.id = "";
  }
  const [started_at, ended_at] = [isoTime(launchMs), isoTime(nowMs + 5 * SECOND)];
  return {
    key: started_at,
    dbt_invocation_id: null,
    started_at,
    saved_at: ended_at,
    ended_at,
    intended,
    nodes,
    fault: null,
  };
}

const ledgerOf = (invocations: Invocation[]): RunTimeline["ledger"] =>
  foldLedger(invocations.map((invocation) => ({ kind: "build", invocation, live: !invocation.ended_at })));

export function generateNight(project: SyntheticProject, day: number, luck: Luck): WholeNight {
  const { plan, seconds } = project;
  const scheduledAtMs = FIRST_TICK_MS + day * DAY;
  const startedAtMs = scheduledAtMs + 3 * SECOND;
  const plannedAtMs = startedAtMs + 70 * SECOND * luck.logNormal(0.2);
  const polled = (minutes: number): number => startedAtMs + Math.ceil(minutes) * MINUTE;
  const arrivedAtMs = polled(arrivalMinutes(day, luck));
  const gateAtMs = luck.uniform() < 0.3 ? polled(15 * luck.logNormal(0.6)) : startedAtMs;
  // The data grows, the warehouse has good and bad nights, and now and then one query is stuck.
  const slowness = (1 + 0.001 * day) * luck.logNormal(0.08) * (luck.uniform() < 0.02 ? 2.5 : 1);
  const durationMs = (id: string): number =>
    (seconds.get(id) ?? 0) * SECOND * slowness * luck.logNormal(0.2) * (luck.uniform() < 0.003 ? 6 : 1);

  const held = new Set(plan.holds[LATE_SOURCE]?.held);
  const invocations: Invocation[] = [];
  let [pending, nowMs] = [plan.planned, Math.max(plannedAtMs, gateAtMs)];
  while (pending.length > 0) {
    if (pending.every((id) => held.has(id))) nowMs = Math.max(nowMs, arrivedAtMs);
    const due = pending.filter((id) => nowMs >= arrivedAtMs || !held.has(id));
    const invocation = invoke(project, due, nowMs, durationMs, luck);
    invocations.push(invocation);
    pending = pending.filter((id) => invocation.nodes[id]?.status !== "success");
    nowMs = Date.parse(invocation.saved_at) + (due.some((id) => pending.includes(id)) ? BACKOFF_MS : 0);
  }
  const warmsAtMs = nowMs + 60 * SECOND * luck.logNormal(0.2);
  const waits: TimelineWait[] = [
    {
      name: "billing",
      kind: "gate",
      state: gateAtMs > startedAtMs ? "arrived" : "at-start",
      openedAtMs: gateAtMs,
    },
    { name: LATE_SOURCE, kind: "source", state: "arrived", openedAtMs: arrivedAtMs },
  ];
  return {
    night: {
      scheduledAtMs,
      startedAtMs,
      plannedAtMs,
      plan,
      waits,
      runDate: isoTime(scheduledAtMs).slice(0, 10),
      resumed: false,
      ledger: ledgerOf(invocations),
      building: false,
      stepStartsMs: { docs: nowMs, "warm-caches": warmsAtMs },
      abandoned: new Set(),
      notBeforeMs: 0,
    },
    endedAtMs: warmsAtMs + 150 * SECOND * luck.logNormal(0.3),
    arrivedAtMs,
    failed: luck.uniform() < 0.03,
  };
}

/** Only what could be known of the night at that moment. */
export function nightAt(night: RunTimeline, nowMs: number): RunTimeline {
  const now = isoTime(nowMs);
  const soFar = ([id, report]: [string, NodeReport]): [string, NodeReport][] => {
    const { started_at = "", finished_at = "", thread } = report;
    if (started_at > now) return [];
    return [[id, finished_at <= now ? report : { status: "started", started_at, thread }]];
  };
  const invocations = night.ledger.invocations
    .filter(({ started_at }) => started_at <= now)
    .map((invocation) => {
      if (invocation.saved_at <= now) return invocation;
      const nodes = Object.fromEntries(Object.entries(invocation.nodes).flatMap(soFar));
      return { ...invocation, saved_at: now, ended_at: null, nodes };
    });
  return {
    ...night,
    plannedAtMs: (night.plannedAtMs ?? 0) <= nowMs ? night.plannedAtMs : undefined,
    ledger: ledgerOf(invocations),
    building: invocations.at(-1)?.ended_at === null,
    waits: night.waits.map(({ name, kind, state, openedAtMs = 0 }) =>
      openedAtMs <= nowMs
        ? { name, kind, state, openedAtMs }
        : { name, kind, state: "waiting", checkedAtMs: nowMs },
    ),
    stepStartsMs: Object.fromEntries(Object.entries(night.stepStartsMs).filter(([, atMs]) => atMs <= nowMs)),
  };
}
