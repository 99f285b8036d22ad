// The four fingerprints of a node's last success, and how they compare with today's.
import * as z from "zod";
import type { ReuseConfig } from "../../config/reuse.ts";
import { isoTime } from "../../ports/clock.ts";
import type { Relation, TableVersion } from "../../ports/warehouse.ts";
import { digest } from "../fingerprints/digest.ts";
import { type Graph, reach } from "../graph.ts";
import type { Plan } from "../plan.ts";
import { lastBuildSchema, type ReuseReason } from "./decision.ts";
import type { ReuseFacts } from "./facts.ts";

export const lastSuccessSchema = lastBuildSchema.extend({
  code: z.string(),
  /** Only to say which var or environment variable has changed `code`. */
  marks: z.record(z.string(), z.string()).optional(),
  compiled: z.string().optional(),
  /** By unique id, or by name outside the graph. An input that may have changed during the build is left out. */
  inputs: z.record(z.string(), z.string()),
  output: z.string().optional(),
  /** The version of the warehouse's types, operators and time zone just before the build. */
  definitions: z.string().optional(),
  /** It looks at its own table, so another build on the same inputs may change that. */
  unsettled: z.boolean().optional(),
  /** The store folder with that build's artifacts. */
  folder: z.string(),
  status: z.string(),
  message: z.string().optional(),
  failures: z.number().optional(),
});

export type LastSuccess = z.output<typeof lastSuccessSchema>;
export type ReusePlan = Plan & { reuse: ReuseFacts };

export const hasReuse = (plan: Plan): plan is ReusePlan => plan.reuse !== undefined;
export const relationName = ({ database, schema, name }: Relation): string => `${database}.${schema}.${name}`;

export const outputOf = (plan: ReusePlan, id: string): Relation | undefined =>
  plan.graph[id]?.relation ?? plan.reuse.stored_failures[id];

/** Fingerprints are kept by relation, whichever job writes it. */
export function recordKey(plan: Plan, id: string): string {
  const relation = plan.graph[id]?.relation;
  return relation ? relationName(relation) : id;
}

/** Less is learnt from the build of an always-built node, so that build never stands for a reusable one. */
export const codeOf = (plan: ReusePlan, id: string, isAlways = Boolean(plan.reuse.always[id])): string =>
  digest([plan.code?.[id], plan.reuse.settings, ...(isAlways ? ["always"] : [])]);

/** The nodes whose relations its SQL names. A unit test reads none. */
export function inputsOf(graph: Graph, id: string): string[] {
  if (graph.typeOf(id) === "unit_test") return [];
  const above = reach(graph.parentsOf(id), (one) => (graph.isEphemeral(one) ? graph.parentsOf(one) : []));
  return [...above].filter((one) => !graph.isEphemeral(one));
}

export const knownVersion = (version: TableVersion | undefined): string | undefined =>
  version?.state === "known" ? version.version : undefined;

const changedAt = (version: TableVersion): string | undefined =>
  version.state === "known" && version.changedAtMs ? isoTime(version.changedAtMs) : undefined;

// Each comparison gives the reason to build, or nothing.

export function compareCode(
  last: LastSuccess | undefined,
  plan: ReusePlan,
  id: string,
  { max_age }: ReuseConfig,
  nowMs: number,
): ReuseReason | undefined {
  if (!last) return { kind: "no-record" };
  if (last.code !== codeOf(plan, id)) {
    if (last.code === codeOf(plan, id, true)) return { kind: "was-always" };
    const values = Object.entries(plan.reuse.marks?.[id] ?? {}).flatMap(([name, mark]) =>
      (last.marks?.[name] ?? mark) === mark ? [] : name,
    );
    return { kind: "code", ...(values.length > 0 && { values }) };
  }
  return nowMs - Date.parse(last.built_at) < max_age.ms ? undefined : { kind: "max-age" };
}

export function compareDefinitions(last: LastSuccess, now: TableVersion): ReuseReason | undefined {
  if (now.state === "unknown") return { kind: "definitions-unknown", why: now.reason };
  if (last.definitions === knownVersion(now)) return undefined;
  return last.definitions === undefined
    ? { kind: "definitions-unknown", why: "they are not on record for its last build" }
    : { kind: "definitions" };
}

export function compareInput(last: LastSuccess, input: string, now: TableVersion): ReuseReason | undefined {
  if (now.state === "unknown") return { kind: "input-unknown", input, why: now.reason };
  if (now.state === "absent") return { kind: "input-unknown", input, why: "it does not exist" };
  if (last.inputs[input] === now.version) return undefined;
  return last.inputs[input] === undefined
    ? { kind: "input-unknown", input, why: "its version during the last build is not known" }
    : { kind: "input-changed", input, changed_at: changedAt(now) };
}

export function compareOutput(last: LastSuccess, now: TableVersion): ReuseReason | undefined {
  if (now.state === "unknown") return { kind: "output-unknown", why: now.reason };
  if (now.state === "absent") return { kind: "output-missing" };
  if (last.output === undefined)
    return { kind: "output-unknown", why: "its version after the last build is not known" };
  return last.output === now.version ? undefined : { kind: "output-changed", changed_at: changedAt(now) };
}

export function compareCompiled(last: LastSuccess, sql: string | undefined): ReuseReason | undefined {
  if (sql === undefined || last.compiled === undefined) return { kind: "compiled", unknown: true };
  return last.compiled === digest(sql) ? undefined : { kind: "compiled" };
}
