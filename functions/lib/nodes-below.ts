// What lies below each of thousands of groups of nodes in a directed acyclic graph. A walk for each group would be
// quadratic, so one pass over the edges serves 32 groups, with a bit for each.

export interface Edges {
  parentsOf(id: string): string[];
  childrenOf(id: string): string[];
}

/** `all`: strictly below every node of the group. `any`: strictly below at least one. */
export type Match = "all" | "any";

export interface NodesBelow {
  /** The nearest of them. */
  ids: string[];
  count: number;
}

const GROUPS_PER_PASS = 32;

/** The nodes at or below some roots, parents first. The parents of node `n` are `parents[starts[n]..starts[n + 1]]`. */
interface SortedNodes {
  ids: string[];
  indexes: Map<string, number>;
  starts: Int32Array;
  parents: Int32Array;
}

function sortBelow(edges: Edges, roots: string[]): SortedNodes {
  const parentsLeft = new Map(roots.map((id) => [id, 0]));
  for (const id of parentsLeft.keys())
    for (const child of edges.childrenOf(id)) parentsLeft.set(child, (parentsLeft.get(child) ?? 0) + 1);
  const ids = [...new Set(roots)].filter((id) => parentsLeft.get(id) === 0);
  const indexes = new Map<string, number>();
  const [starts, parents]: [number[], number[]] = [[0], []];
  for (const id of ids) {
    indexes.set(id, indexes.size);
    for (const parent of edges.parentsOf(id)) {
      const index = indexes.get(parent);
      if (index !== undefined) parents.push(index);
    }
    starts.push(parents.length);
    for (const child of edges.childrenOf(id)) {
      const left = (parentsLeft.get(child) ?? 0) - 1;
      parentsLeft.set(child, left);
      if (left === 0) ids.push(child);
    }
  }
  return { ids, indexes, starts: Int32Array.from(starts), parents: Int32Array.from(parents) };
}

/** For each node, a bit for each group of which some member is above it. */
function belowAny({ ids, indexes, starts, parents }: SortedNodes, groups: string[][]): Int32Array {
  const bits = new Int32Array(ids.length);
  const members = groups.map((group) => group.flatMap((id) => indexes.get(id) ?? []));
  for (const [bit, nodes] of members.entries())
    for (const node of nodes) bits[node] = (bits[node] ?? 0) | (1 << bit);
  spreadDown(bits, starts, parents);
  // A member is not below itself. Children come first, since each reads its parents' bits.
  for (const node of members.flat().sort((a, b) => b - a))
    bits[node] = parents
      .subarray(starts[node], starts[node + 1])
      .reduce((all, parent) => all | (bits[parent] ?? 0), 0);
  return bits;
}

function spreadDown(bits: Int32Array, starts: Int32Array, parents: Int32Array): void {
  for (let node = 0, edge = 0; node < bits.length; node++) {
    let word = bits[node] as number;
    for (const end = starts[node + 1] as number; edge < end; edge++)
      word |= bits[parents[edge] as number] as number;
    bits[node] = word;
  }
}

function belowAll(sorted: SortedNodes, groups: string[][]): Int32Array {
  const belowMember = (place: number): Int32Array =>
    belowAny(
      sorted,
      groups.map((group) => (place < group.length ? group.slice(place, place + 1) : group.slice(-1))),
    );
  const below = belowMember(0);
  for (let place = 1; groups.some(({ length }) => place < length); place++) {
    const next = belowMember(place);
    for (let node = 0; node < below.length; node++) below[node] = (below[node] ?? 0) & (next[node] ?? 0);
  }
  return below;
}

/** The groups' indexes, for each pass. A pass costs as much as its largest group, so groups of a size go together. */
function* passes(groups: string[][]): Generator<number[]> {
  const sizeOf = (index: number): number => groups[index]?.length ?? 0;
  const bySize = [...groups.keys()].filter(sizeOf).sort((a, b) => sizeOf(a) - sizeOf(b));
  for (let first = 0; first < bySize.length; first += GROUPS_PER_PASS)
    yield bySize.slice(first, first + GROUPS_PER_PASS);
}

/** The nodes that are strictly below every member of at least one group. */
export function belowSomeGroup(edges: Edges, groups: string[][]): string[] {
  const sorted = sortBelow(edges, groups.flat());
  const found = new Int32Array(sorted.ids.length);
  for (const pass of passes(groups)) {
    const below = belowAll(
      sorted,
      pass.map((index) => groups[index] ?? []),
    );
    for (let node = 0; node < found.length; node++) found[node] = (found[node] ?? 0) | (below[node] ?? 0);
  }
  return sorted.ids.filter((_, node) => found[node] !== 0);
}

/** For each group, how many of the wanted nodes are below it, and the first `limit` of them. */
export function listBelowEach(
  edges: Edges,
  groups: string[][],
  { match, isWanted, limit }: { match: Match; isWanted(id: string): boolean; limit: number },
): NodesBelow[] {
  const sorted = sortBelow(edges, groups.flat());
  const wanted = Int32Array.from(sorted.ids.keys()).filter((node) => isWanted(sorted.ids[node] ?? ""));
  const found = groups.map((): NodesBelow => ({ ids: [], count: 0 }));
  for (const pass of passes(groups)) {
    const below = (match === "all" ? belowAll : belowAny)(
      sorted,
      pass.map((index) => groups[index] ?? []),
    );
    const results = pass.flatMap((index) => found[index] ?? []);
    const digits = countBits(below, wanted);
    for (const [bit, result] of results.entries())
      result.count = digits.reduce((total, word, digit) => total + ((word >>> bit) & 1) * 2 ** digit, 0);
    let unfilled = results.reduce(
      (bits, { count }, bit) => (count > 0 && limit > 0 ? bits | (1 << bit) : bits),
      0,
    );
    for (let index = 0; unfilled !== 0; index++) {
      const node = wanted[index] ?? 0;
      for (let rest = (below[node] ?? 0) & unfilled; rest !== 0; rest &= rest - 1) {
        const bit = rest & -rest;
        const { ids, count } = results[31 - Math.clz32(bit)] as NodesBelow;
        if (ids.push(sorted.ids[node] ?? "") === Math.min(count, limit)) unfilled &= ~bit;
      }
    }
  }
  return found;
}

/** How many of the nodes have each bit, as 32 binary counters side by side: word `n` has the digit n of each. */
function countBits(bits: Int32Array, nodes: Int32Array): Int32Array {
  const digits = new Int32Array(32);
  for (let index = 0; index < nodes.length; index++) {
    for (let digit = 0, carry = bits[nodes[index] ?? 0] ?? 0; carry !== 0; digit++) {
      const before = digits[digit] ?? 0;
      digits[digit] = before ^ carry;
      carry &= before;
    }
  }
  return digits;
}
