// The nodes that must be built, each with its reason. Whatever is below one of them joins it.
import { Graph } from "../graph.ts";
import { countedNodes, type Plan } from "../plan.ts";
import type { ReuseReason } from "./decision.ts";
import type { Link } from "./links.ts";

export class BuildSet {
  readonly #graph: Graph;
  readonly #due: Set<string>;
  /** It also holds the nodes between two due ones, which are not built themselves. */
  readonly #reasons = new Map<string, ReuseReason>();
  readonly #hiddenReaders = new Map<string, string[]>();

  constructor(plan: Plan, due: string[]) {
    this.#graph = new Graph(plan.graph);
    this.#due = new Set(countedNodes(plan, due));
  }

  /** The due nodes that nothing has yet given a reason to build. */
  get reusable(): string[] {
    return [...this.#due].filter((id) => !this.#reasons.has(id));
  }

  get reasons(): Map<string, ReuseReason> {
    return new Map([...this.#due].map((id) => [id, this.#reasons.get(id) ?? { kind: "unchanged" }]));
  }

  /** Asks about each reusable node. The first reason that a node gets is the one that it keeps. */
  add(reasonOf: (id: string) => ReuseReason | undefined): void {
    const added = this.reusable.flatMap((id) => {
      const reason = reasonOf(id);
      if (reason) this.#reasons.set(id, reason);
      return reason ? id : [];
    });
    this.#spread(added);
  }

  link(pairs: Link[]): void {
    for (const [writer, reader] of pairs) {
      const readers = this.#hiddenReaders.get(writer) ?? [];
      this.#hiddenReaders.set(writer, readers);
      readers.push(reader);
    }
    this.#spread([...this.#hiddenReaders.keys()].filter((id) => this.#reasons.has(id)));
  }

  /**
   * dbt starts nodes by their depth among those that it builds, so a linked pair keeps the order of a full build only
   * with all above both. Call it last.
   */
  keepOrder(pairs: Link[]): void {
    const isBuilt = (id: string): boolean => this.#reasons.has(id);
    for (let open = pairs; open.some((pair) => pair.every(isBuilt)); ) {
      const built = open.filter((pair) => pair.every(isBuilt));
      open = open.filter((pair) => !pair.every(isBuilt));
      const reasons = new Map<string, ReuseReason>();
      for (const [writer, reader] of built) {
        const [aboveWriter, aboveReader] = [
          this.#graph.withAncestors([writer]),
          this.#graph.withAncestors([reader]),
        ];
        if (aboveReader.has(writer) || aboveWriter.has(reader)) continue;
        for (const id of [...aboveWriter, ...aboveReader]) reasons.set(id, { kind: "order", writer, reader });
      }
      this.add((id) => reasons.get(id));
    }
  }

  #spread(queue: string[]): void {
    const graph = this.#graph;
    const join = (id: string, reason: ReuseReason): void => {
      if (this.#reasons.has(id)) return;
      this.#reasons.set(id, reason);
      queue.push(id);
    };
    // An array's iterator also visits what is pushed meanwhile.
    for (const id of queue) {
      const own = this.#reasons.get(id);
      const below: ReuseReason =
        own?.kind !== "upstream"
          ? { kind: "upstream", parent: id, origin: id }
          : { ...own, parent: this.#due.has(id) ? id : own.parent };
      for (const child of [...graph.childrenOf(id), ...(this.#hiddenReaders.get(id) ?? [])])
        join(child, below);
      if (graph.typeOf(id) === "unit_test" && this.#due.has(id))
        for (const model of graph.parentsOf(id)) join(model, { kind: "unit-test", test: id });
    }
  }
}
