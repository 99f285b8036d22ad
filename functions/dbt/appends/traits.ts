// What the manifest says about whether a model adds its rows again each time that it runs.
import type { Relation } from "../../ports/warehouse.ts";
import { type GraphNode, reach } from "../graph.ts";

/** The part of a manifest's node that is read here. */
interface DescribedNode {
  resource_type: string;
  database?: string | null;
  schema?: string | null;
  alias?: string;
  identifier?: string;
  raw_code?: string;
  meta?: object;
  config?: object;
  depends_on?: object;
}

type MacroTable = Record<string, { package_name?: string; macro_sql?: string; depends_on?: object }>;

const COMMENT = /\{#[\s\S]*?#\}|\/\*[\s\S]*?\*\/|--.*/g;
const CONFIG_CALL = /\{\{-?\s*config\s*\((?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^"'}]|\}(?!\}))*\}\}/g;
const FROM_THIS = /\b(?:from|join)\s*(?:["`]?\{\{-?|["']\s*~)\s*this\b|\bdbt\.this\b/i;
const HANDS_ON_THIS = /[(,=]\s*this\s*(?:[,)]|-?%\})/;
const FROM_VARIABLE = /\b(?:from|join)\s*(?:\{\{-?\s*\w+\s*-?\}\}|["']\s*~\s*\w)/i;

const macrosOf = (user: { depends_on?: object } | undefined): string[] =>
  Object(user?.depends_on).macros ?? [];

function hooksOf(node: DescribedNode, when: "pre" | "post"): string[] {
  const config = Object(node.config);
  return [config[`${when}-hook`] ?? config[`${when}_hook`] ?? []].flat().map((hook) => hook.sql ?? hook);
}

/** The text, and that of the macros it reaches. A node also depends on its hooks' macros, so only named ones count. */
function withMacros(text: string, node: DescribedNode, macros: MacroTable): string {
  // dbt's own, such as is_incremental(), ask about the table but read none of its rows.
  const isOwn = (id: string): boolean => macros[id]?.package_name !== "dbt";
  const words = new Set(text.match(/\w+/g));
  const called = macrosOf(node).filter((id) => isOwn(id) && words.has(id.slice(id.lastIndexOf(".") + 1)));
  const reached = [...reach(called, (id) => macrosOf(macros[id]).filter(isOwn))];
  return [text, ...reached.map((id) => macros[id]?.macro_sql ?? "")].join("\n").replace(COMMENT, " ");
}

/** Naming the table, in a grant or as a column's value, is not reading it. */
function readsThis(node: DescribedNode, macros: MacroTable): boolean {
  const usesThis = (code: string): boolean =>
    FROM_THIS.test(code) || (HANDS_ON_THIS.test(code) && FROM_VARIABLE.test(code));
  const clearsFirst = hooksOf(node, "pre")
    .map((hook) => withMacros(hook, node, macros))
    .some((code) => /\bdelete\s+from\b/i.test(code) && usesThis(code));
  return clearsFirst || usesThis(withMacros((node.raw_code ?? "").replace(CONFIG_CALL, " "), node, macros));
}

export const hasPostHook = (node: DescribedNode): boolean => hooksOf(node, "post").length > 0;

export function incrementalTraits(node: DescribedNode, macros: MacroTable = {}): string[] {
  const { materialized, full_refresh } = Object(node.config);
  if (materialized !== "incremental") return [];
  const traits = {
    "reads-this": readsThis(node, macros),
    "has-post-hook": hasPostHook(node),
    "always-full-refresh": full_refresh === true,
    "never-full-refresh": full_refresh === false,
  };
  return Object.entries(traits).flatMap(([trait, has]) => (has ? trait : []));
}

/** Each run of such a model adds its rows again. */
export function appendsEveryTime(node: GraphNode | undefined): boolean {
  const traits = node?.traits ?? [];
  return (
    traits.includes("append-only") &&
    !traits.includes("reads-this") &&
    !traits.includes("always-full-refresh")
  );
}

export function relationFacts(node: DescribedNode): Pick<GraphNode, "relation" | "version_query"> {
  const { database, schema, resource_type: type } = node;
  const { materialized, meta } = Object(node.config);
  const name = type === "source" ? node.identifier : node.alias;
  const hasTable = ["source", "model", "seed", "snapshot"].includes(type) && materialized !== "ephemeral";
  const relation: Relation | undefined =
    hasTable && database && schema && name ? { database, schema, name } : undefined;
  const query = meta?.sunup?.version_query ?? Object(node.meta).sunup?.version_query;
  return { relation, version_query: type === "source" && typeof query === "string" ? query : undefined };
}
