// The split of a run, as a list, as plain dbt commands and as a Mermaid diagram.
import type { DbtConfig } from "../../../functions/config/dbt.ts";
import { fillVars, type RunTime } from "../../../functions/config/vars.ts";
import { reach } from "../../../functions/dbt/graph.ts";
import type { Plan } from "../../../functions/dbt/plan.ts";
import { count, listSome, shellLine } from "../../../functions/lib/text.ts";

export interface LatePart {
  name: string;
  /** Its `source:` and `tag:` terms. */
  terms: string[];
  holds: string[];
}

const isTest = (plan: Plan, id: string): boolean => plan.graph[id]?.type.endsWith("test") ?? false;
const nameOf = (plan: Plan, id: string): string => plan.graph[id]?.name ?? id;

export function describeNodes(plan: Plan, ids: string[]): string {
  const names = ids
    .filter((id) => !isTest(plan, id))
    .map((id) => nameOf(plan, id))
    .sort();
  return `${count(ids.length, "node")}, ${count(ids.length - names.length, "test")} among them\n  ${listSome(names, 200)}`.trimEnd();
}

/**
 * What a person would type to get the same split: one command for the early part, then one per late source.
 * Undefined beside a selector, which dbt won't combine with further terms.
 */
export function plainCommands(
  dbt: DbtConfig,
  time: RunTime,
  late: LatePart[],
  leftOut: string[],
): string[] | undefined {
  if (dbt.selector && late.length + leftOut.length > 0) return undefined;
  const option = (name: string, values: (string | undefined)[]): string[] => {
    const given = values.filter((value) => value !== undefined);
    return given.length > 0 ? [name, ...given] : [];
  };
  const below = (parts: LatePart[]): string[] =>
    parts.flatMap(({ terms }) => terms.map((term) => `${term}+`));
  const own = dbt.select?.flatMap((term) => term.split(/\s+/)) ?? [];
  const vars = Object.keys(dbt.vars).length > 0 ? JSON.stringify(fillVars(dbt.vars, time)) : undefined;
  const build = (select: string[], stillLate: LatePart[]): string =>
    shellLine([
      ...["dbt", "build", ...option("--selector", [dbt.selector]), ...option("--select", select)],
      ...option("--exclude", [...(dbt.exclude ?? []), ...leftOut, ...below(stillLate)]),
      ...[
        ...option("--profile", [dbt.profile]),
        ...option("--target", [dbt.target]),
        ...option("--vars", [vars]),
        ...(dbt.full_refresh ? ["--full-refresh"] : []),
      ],
    ]);
  // A comma intersects, and binds tighter than the space that unites.
  const within = (terms: string[]): string[] =>
    own.length > 0 ? own.flatMap((mine) => terms.map((term) => `${mine},${term}`)) : terms;
  return [
    build(own, late),
    ...late.map((part, index) => build(within(below([part])), late.slice(index + 1))),
  ];
}

export function mermaid(plan: Plan, atOnce: string[], late: LatePart[]): string {
  const groups = new Map<string, string[]>();
  const held = late.map(({ name, holds }) => ({
    name,
    ids: new Set([...holds, ...(plan.holds[name]?.named ?? [])]),
  }));
  const shown = [...new Set([...atOnce, ...held.flatMap(({ ids }) => [...ids])])].filter(
    (id) => !isTest(plan, id),
  );
  const keys = new Map(shown.map((id, index) => [id, `n${index}`]));
  const label = (text: string): string =>
    `"${text.replace(/[^\w .,-]/g, (character) => `#${character.charCodeAt(0)};`)}"`;
  for (const id of shown) {
    const awaited = held.filter(({ ids }) => ids.has(id)).map(({ name }) => name);
    const title = awaited.length > 0 ? `Waits for ${awaited.join(" and ")}` : "Builds at once";
    const shape =
      plan.graph[id]?.type === "source" ? `[(${label(nameOf(plan, id))})]` : `[${label(nameOf(plan, id))}]`;
    groups.set(title, [...(groups.get(title) ?? []), `    ${keys.get(id)}${shape}`]);
  }
  // An edge passes through whatever isn't drawn, such as an ephemeral model.
  const parentsOf = (id: string): string[] => plan.graph[id]?.parents ?? [];
  const edges = shown.flatMap((id) =>
    [...reach(parentsOf(id), (parent) => (keys.has(parent) ? [] : parentsOf(parent)))]
      .filter((parent) => keys.has(parent))
      .map((parent) => `  ${keys.get(parent)} --> ${keys.get(id)}`),
  );
  const subgraphs = [...groups].flatMap(([title, lines], index) => [
    `  subgraph g${index}[${label(title)}]`,
    ...lines,
    "  end",
  ]);
  return ["flowchart LR", ...subgraphs, ...edges].join("\n");
}
