// Finds the cost report in dbt's graph, so that a caveat on it can hold the models below it.
import type { ProjectGraph } from "../graph.ts";
import type { Manifest, ManifestNode } from "../manifest.ts";
import { hooksOf, macroExpander, withoutRefs } from "./node-code.ts";

const TRAIT = "aws-costs";
const UNDECLARED_ID = "source.sunup.aws_costs.table";

export const reportNodesOf = (graph: ProjectGraph): string[] =>
  Object.keys(graph).filter((id) => graph[id]?.traits.includes(TRAIT));

/** Marks the sources that are the report, or adds one, and puts below it what names the table without `source()`. */
export function withReportNode(
  graph: ProjectGraph,
  manifest: Manifest,
  report: string | undefined,
): ProjectGraph {
  if (!report) return graph;
  const [name = "", schema = "", ...database] = report.toLowerCase().split(".").reverse();
  const matches = (given: string | null | undefined, wanted: string): boolean => {
    const text = (given ?? "").replace(/[`"]/g, "").toLowerCase();
    return !text || !wanted || (text.endsWith("*") ? wanted.startsWith(text.slice(0, -1)) : text === wanted);
  };
  const declared = Object.values(manifest.sources ?? {})
    .filter(
      (source) => matches(source.database, database.toReversed().join(".")) && matches(source.schema, schema),
    )
    .filter((source) => matches(source.identifier ?? source.name, name))
    .map(({ unique_id }) => unique_id);
  const [first = UNDECLARED_ID] = declared;

  const marked = { ...graph };
  for (const id of new Set([first, ...declared])) {
    const node = graph[id] ?? { type: "source", name: report, parents: [], tags: [], traits: [] };
    marked[id] = { ...node, traits: [...node.traits, TRAIT] };
  }
  const [inSchema, table] = [schema, name].map((part) => part.replace(/[^\w]/g, "\\$&"));
  const spelling = new RegExp(`(\\b${inSchema}|}})["\`]?\\.["\`]?${table}\\b|['"]${table}['"]`, "i");
  // A var's value is in no manifest, so a table that one names may be the report.
  const readsVariable =
    /\b(from|join)\s+[\w."`-]*(\{\{[^{}]*\}\}[\w."`-]*\.["`]?)*\{\{-?\s*(env_)?var\([^{}]*\}\}(?!["`]?\.)/i;
  const withMacros = macroExpander(manifest);
  const mayRead = (node: ManifestNode): boolean => {
    const code = withoutRefs(withMacros(`${node.raw_code ?? ""}\n${hooksOf(node)}`));
    return spelling.test(code) || readsVariable.test(code);
  };
  for (const node of Object.values(manifest.nodes)) {
    const reader = marked[node.unique_id];
    if (!reader || reader.type === "operation" || reader.parents.includes(first) || !mayRead(node)) continue;
    marked[node.unique_id] = { ...reader, parents: [...reader.parents, first] };
  }
  return marked;
}
