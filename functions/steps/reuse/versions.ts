// The versions of relations at one moment. Each is read once, and many in one call.
import { outputOf, type ReusePlan, relationName } from "../../dbt/reuse/last-success.ts";
import type { Relation, TableVersion, Warehouse } from "../../ports/warehouse.ts";
import {
  type InputVersion,
  readInputVersions,
  readOnce,
  readOutputVersions,
  type VersionCache,
} from "../../warehouse/reads/inputs.ts";
import { unknownVersion, type VersionedNode } from "../../warehouse/versions.ts";

const UNREAD = unknownVersion("its version was not read");

export class Versions {
  readonly #open: () => Promise<Warehouse>;
  readonly #plan: ReusePlan;
  readonly #runDate: string;
  readonly #inputs = new Map<string, InputVersion>();
  readonly #outputs = new Map<string, TableVersion>();
  readonly #cache: VersionCache = new Map();

  constructor(open: () => Promise<Warehouse>, plan: ReusePlan, runDate: string) {
    this.#open = open;
    this.#plan = plan;
    this.#runDate = runDate;
  }

  /** By unique id, or by `relationName` outside the graph. */
  input(key: string): TableVersion {
    return this.#inputs.get(key)?.version ?? UNREAD;
  }

  /** What an input that is a view reads. */
  below(key: string): Relation[] {
    return this.#inputs.get(key)?.tables ?? [];
  }

  output(id: string): TableVersion {
    return this.#outputs.get(id) ?? UNREAD;
  }

  /** As the warehouse gives them, so a view has none. */
  readOwn(ids: string[]): Promise<Record<string, TableVersion>> {
    return readOnce(this.#open, this.#plan.graph, ids, this.#runDate, this.#cache);
  }

  async readInputs(ids: string[], outsideGraph: Relation[] = []): Promise<void> {
    const nodes: Record<string, VersionedNode> = {};
    for (const relation of outsideGraph) nodes[relationName(relation)] = { relation };
    for (const id of ids) nodes[id] = this.#plan.graph[id] ?? {};
    const unread = Object.keys(nodes).filter((key) => !this.#inputs.has(key));
    if (unread.length === 0) return;
    const found = await readInputVersions(this.#open, nodes, unread, this.#runDate, this.#cache);
    for (const [key, version] of Object.entries(found)) this.#inputs.set(key, version);
  }

  async readOutputs(ids: string[]): Promise<void> {
    const unread = ids.filter((id) => !this.#outputs.has(id) && outputOf(this.#plan, id));
    if (unread.length === 0) return;
    const nodes = Object.fromEntries(unread.map((id) => [id, { relation: outputOf(this.#plan, id) }]));
    const found = await readOutputVersions(this.#open, nodes, unread, this.#runDate, this.#cache);
    for (const [id, version] of Object.entries(found)) this.#outputs.set(id, version);
  }
}
