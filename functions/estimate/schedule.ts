// Simulates dbt's scheduler: each free thread takes the shallowest node whose prerequisites are built.
import type { Graph } from "../dbt/graph.ts";

export interface ScheduledNode {
  id: string;
  seconds: number;
  /** It has a thread already. */
  running: boolean;
  /** The tasks that wait for it. */
  next: ScheduledNode[];
  depth: number;
  /** Scratch space of `schedule`, which runs too often to afford maps. */
  unmet: number;
  endsAt: number;
}

/** Looks up which of `among` a node directly waits for in one `dbt build`: its parents, and their tests. */
export function prerequisites(graph: Graph, among: { has(id: string): boolean }): (id: string) => string[] {
  const memo = new Map<string, string[]>();
  const testsOf = (id: string, type: string): string[] =>
    graph
      .childrenOf(id)
      .filter((test) => among.has(test) && graph.typeOf(test) === type && graph.parentsOf(test).length === 1);
  const passedThrough = (id: string): string[] => {
    const known = memo.get(id);
    if (known) return known;
    const ids = [...(among.has(id) ? [id] : above(id)), ...testsOf(id, "test")];
    memo.set(id, ids);
    return ids;
  };
  const above = (id: string): string[] => [...new Set(graph.parentsOf(id).flatMap(passedThrough))];
  return (id) => {
    const type = graph.typeOf(id);
    if (type === "test")
      return graph.parentsOf(id).flatMap((parent) => (among.has(parent) ? parent : above(parent)));
    // A unit test runs before its model.
    if (type === "unit_test") return graph.parentsOf(id).flatMap(above);
    return [...above(id), ...testsOf(id, "unit_test")];
  };
}

export function linkTasks(
  work: Pick<ScheduledNode, "id" | "seconds" | "running">[],
  graph: Graph,
): Map<string, ScheduledNode> {
  const tasks = new Map<string, ScheduledNode>();
  for (const { id, seconds, running } of work) {
    tasks.set(id, { id, seconds, running, next: [], depth: 0, unmet: 0, endsAt: 0 });
  }
  const waitsFor = prerequisites(graph, tasks);
  for (const task of tasks.values()) {
    for (const id of task.running ? [] : waitsFor(task.id)) {
      tasks.get(id)?.next.push(task);
      task.unmet++;
    }
  }
  const ordered = [...tasks.values()].filter(({ unmet }) => unmet === 0);
  for (const task of ordered) {
    for (const child of task.next) {
      child.depth = Math.max(child.depth, task.depth + 1);
      if (--child.unmet === 0) ordered.push(child);
    }
  }
  return tasks;
}

/** Sets `endsAt` on each task of one dbt process, in seconds from its first node, and returns the last. */
export function schedule(tasks: readonly ScheduledNode[], threads: number): number {
  // A task outside this process counts down from zero, and so never becomes ready.
  for (const task of tasks) for (const child of task.next) child.unmet = 0;
  for (const task of tasks) task.unmet = 1;
  for (const task of tasks) for (const child of task.next) if (child.unmet > 0) child.unmet++;

  const readyByDepth: ScheduledNode[][] = [];
  const busy: ScheduledNode[] = [];
  let now = 0;
  const begin = (task: ScheduledNode): void => {
    task.endsAt = now + task.seconds;
    const later = busy.findIndex(({ endsAt }) => endsAt < task.endsAt);
    busy.splice(later < 0 ? busy.length : later, 0, task);
  };
  const release = (task: ScheduledNode): void => {
    if (--task.unmet !== 0) return;
    while (readyByDepth.length <= task.depth) readyByDepth.push([]);
    if (task.running) begin(task);
    else readyByDepth[task.depth]?.push(task);
  };
  for (const task of tasks) release(task);
  for (;;) {
    for (const ready of readyByDepth) {
      if (busy.length >= threads) break;
      if (ready.length > 0) for (const task of ready.splice(0, threads - busy.length)) begin(task);
    }
    const ended = busy.pop();
    if (!ended) return now;
    now = ended.endsAt;
    for (const child of ended.next) release(child);
  }
}
