// dbt splits a selector at spaces and commas, and a source's name at dots. It has no quoting, but it has patterns.
import type { GraphNode } from "../graph.ts";

/** Matches a dot, a space or the like, and so tells `erp.eu` from `erp_eu`. */
const PUNCTUATION = "[!A-Za-z0-9_-]";

const asPattern = (name: string): string => name.replace(/[.,\s+*?[\]]/g, PUNCTUATION);

/** The name of a source, without that of its table. */
export function sourceNameOf({ name, source_name }: GraphNode): string {
  return source_name ?? name.split(".")[0] ?? "";
}

export function selectorOfSource(node: GraphNode): string {
  const source = sourceNameOf(node);
  return `source:${asPattern(source)}.${asPattern(node.name.slice(source.length + 1))}`;
}

/** The terms of `holds` that dbt can be given before the project has been read. It would refuse the others. */
export function termsForDbt(holds: string[]): string[] {
  return holds.filter(
    (term) => !/[\s,+]/.test(term) && (term.startsWith("tag:") || term.split(".").length <= 3),
  );
}
