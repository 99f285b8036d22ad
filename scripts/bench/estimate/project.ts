// A generated dbt project, and the seeded luck that its nights are drawn with.
import { createHash } from "node:crypto";
import type { ProjectGraph } from "../../../functions/dbt/graph.ts";
import { makePlan, type Plan } from "../../../functions/dbt/plan.ts";

export interface Luck {
  /** Between 0 and 1. */
  uniform(): number;
  /** Skewed to the right, with a median of 1. */
  logNormal(sigma: number): number;
}

export function seededLuck(seed: number): Luck {
  let count = 0;
  let block = Buffer.alloc(0);
  const uniform = (): number => {
    if (block.length === 0) block = createHash("sha512").update(`${seed}/${count++}`).digest();
    const value = (block.readUInt32BE() + 0.5) / 2 ** 32;
    block = block.subarray(4);
    return value;
  };
  const normal = (): number => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  return { uniform, logNormal: (sigma) => Math.exp(sigma * normal()) };
}

export interface SyntheticProject {
  plan: Plan;
  /** Each node's true median duration. */
  seconds: Map<string, number>;
}

export const LATE_SOURCE = "projection";

/** Layers of models with a test on every second one. The last quarter may read the late source. */
export function generateProject(models: number, luck: Luck): SyntheticProject {
  const graph: ProjectGraph = {};
  const seconds = new Map<string, number>();
  const add = (type: string, name: string, parents: string[]): string => {
    const id = `${type}.shop.${name}`;
    graph[id] = { type, name, parents: [...new Set(parents)], tags: [], traits: [] };
    return id;
  };
  const [early, late] = [add("source", "raw.orders", []), add("source", "billing.projections", [])];
  const modelBefore = (index: number): string =>
    `model.shop.m${Math.floor(index * Math.sqrt(luck.uniform()))}`;
  for (let index = 0; index < models; index++) {
    const parents = index < models / 6 ? [early] : [modelBefore(index), modelBefore(index)];
    if (index >= models * 0.75 && index % 3 === 0) parents.push(late);
    const id = add("model", `m${index}`, parents);
    seconds.set(id, 35 * luck.logNormal(1));
    if (index % 2 === 0) seconds.set(add("test", `t${index}`, [id]), 4 * luck.logNormal(0.4));
    if (index % 20 === 19) add("exposure", `dashboard${index}`, [id, modelBefore(index)]);
  }
  return {
    plan: makePlan(graph, undefined, [{ name: LATE_SOURCE, holds: ["source:billing.projections"] }]),
    seconds,
  };
}
