// The nodes that the manifest alone shows must be built every time. What their SQL reads is judged once it is compiled.
import { appendsEveryTime, withMacros } from "../appends/traits.ts";
import type { CodeReader } from "../fingerprints/code.ts";
import { isBuiltIn, readsOf } from "../fingerprints/jinja-uses.ts";
import { textOf } from "../fingerprints/settings.ts";
import { Graph, reach } from "../graph.ts";
import type { Manifest } from "../manifest.ts";
import { countedNodes, type Plan } from "../plan.ts";
import type { AlwaysReason } from "./decision.ts";
import { grantsOnOtherTables, hookTexts, namesWrittenBy, onlyGrants, writesFromJinja } from "./hooks.ts";
import { hookThatNeedsAll } from "./project-hooks.ts";

const REUSABLE = new Set(["table", "view", "incremental", "seed", "test", "unit"]);
/** These choose which rows a merge matches, or what it does with them. */
export const MERGE_SETTINGS = `incremental_predicates predicates merge_clauses merge_insert_condition
  merge_on_using_columns merge_update_condition merge_update_set_expressions`.split(/\s+/);
/** These settings hold SQL that dbt runs, and that is no part of the compiled query. */
const SQL_SETTINGS = [...MERGE_SETTINGS, "partitions", "fail_calc", "warn_if", "error_if"];
const VARIES_IN_SETTING =
  /\b(current_\w+|localtime\w*|now|today|getdate|sysdate|rand\w*|\w*uuid\w*(?=\()|nextval|select)\b/i;

/** The materializations that the project or a package defines, also in place of dbt's own. */
function ownMaterializations(manifest: Manifest): Set<string | undefined> {
  return new Set(
    Object.entries(manifest.macros ?? {})
      .filter(([, macro]) => !isBuiltIn(manifest, macro.package_name))
      .map(([id]) => /\.materialization_(\w+)_[a-z\d]+$/.exec(id)?.[1]),
  );
}

/** The text of each node's hooks, by unique id. */
type Hooks = Map<string, string[]>;

/** Each model, seed or source that a hook writes to, by its name. What a start hook does to a source shows in its version. */
function writtenByHooks(plan: Plan, manifest: Manifest, code: CodeReader, hooks: Hooks): string[] {
  const [atStart, later] = [new Set<string>(), new Set<string>()];
  for (const node of Object.values(manifest.nodes)) {
    const texts = [...(hooks.get(node.unique_id) ?? [])];
    if (node.resource_type !== "seed" && writesFromJinja(code.readsOf(node.unique_id)))
      texts.push(withMacros(node.raw_code ?? "", node, manifest.macros ?? {}));
    for (const name of texts.flatMap(namesWrittenBy))
      (node.tags?.includes("on-run-start") ? atStart : later).add(name);
  }
  return Object.entries(plan.graph).flatMap(([id, { type, name, relation }]) => {
    const names = relation ? [relation.name, name.slice(name.lastIndexOf(".") + 1)] : [];
    const isIn = (written: Set<string>): boolean => names.some((one) => written.has(one.toLowerCase()));
    return isIn(later) || (type !== "source" && isIn(atStart)) ? id : [];
  });
}

/** dbt-duckdb copies such a source into the warehouse only when it compiles one of its readers. */
function loadedByPlugins(manifest: Manifest): string[] {
  if (manifest.metadata.adapter_type !== "duckdb") return [];
  return Object.values(manifest.sources ?? {})
    .filter(({ meta, config, ...source }) =>
      [meta, config, config?.meta, Object(source).source_meta].some((settings) => Object(settings).plugin),
    )
    .map(({ unique_id }) => unique_id);
}

/**
 * Which tables such a grant reaches depends on dbt's order, and leaving nodes out changes that.
 * A hook that every table has is no matter, since whichever is built runs it.
 */
function wideGrant(plan: Plan, hooks: Hooks): Omit<AlwaysReason, "kind"> | undefined {
  const tables = countedNodes(plan).flatMap((id) => {
    const [node, texts] = [plan.graph[id], hooks.get(id)];
    return texts && node?.relation ? [{ name: node.name, texts }] : [];
  });
  for (const hook of new Set(tables.flatMap(({ texts }) => texts))) {
    const owners = grantsOnOtherTables(hook) ? tables.filter(({ texts }) => texts.includes(hook)) : [];
    if (owners[0] && owners.length < tables.length) return { rule: "wide-grant", text: owners[0].name };
  }
  return undefined;
}

export function alwaysBuilt(plan: Plan, manifest: Manifest, code: CodeReader): Record<string, AlwaysReason> {
  const own = ownMaterializations(manifest);
  const hooks: Hooks = new Map(
    Object.entries(manifest.nodes).map(([id, node]) => [id, hookTexts(node, manifest)]),
  );
  const ruleOf = (id: string): Omit<AlwaysReason, "kind"> | undefined => {
    const [node, described] = [plan.graph[id], manifest.nodes[id]];
    if (!node || node.type === "unit_test") return undefined;
    const { materialized = node.type } = node;
    const config = Object(described?.config);
    if (node.type === "snapshot") return { rule: "snapshot" };
    if (node.traits.includes("microbatch")) return { rule: "microbatch" };
    if (Object(described).language === "python") return { rule: "python" };
    if (!described || !REUSABLE.has(materialized) || own.has(materialized))
      return { rule: "materialization", text: materialized };
    const strategy = `.get_incremental_${config.incremental_strategy}_sql`;
    if (materialized === "incremental" && ownStrategies.some((macro) => macro.endsWith(strategy)))
      return { rule: "materialization", text: config.incremental_strategy };
    if (appendsEveryTime(node)) return { rule: "appends" };
    if (config.sql_header) return { rule: "sql-header" };
    if (!hooks.get(id)?.every(onlyGrants)) return { rule: "hook" };
    if (config.hours_to_expiration) return { rule: "expires" };
    const reads = code.readsOf(id);
    if (writesFromJinja(reads)) return { rule: "jinja-writes" };
    // The code fingerprint leaves out what the clock puts in a config.
    if (reads.clock || readsOf(textOf(Object(described).unrendered_config)).clock)
      return { rule: "jinja-clock" };
    const text = SQL_SETTINGS.find((name) => VARIES_IN_SETTING.test(textOf(config[name])));
    return text ? { rule: "setting", text } : undefined;
  };
  const ownStrategies = Object.entries(manifest.macros ?? {}).flatMap(([id, macro]) =>
    id.includes(".get_incremental_") && !isBuiltIn(manifest, macro.package_name) ? id : [],
  );

  const always: Record<string, AlwaysReason> = {};
  const hook = hookThatNeedsAll(manifest);
  const forAll = hook ? { rule: hook } : wideGrant(plan, hooks);
  for (const id of countedNodes(plan)) {
    const rule = forAll ?? ruleOf(id);
    if (rule) always[id] = { kind: "always", ...rule };
  }
  const graph = new Graph(plan.graph);
  const isRead = (id: string): boolean => graph.typeOf(id) === "source" || graph.isEphemeral(id);
  const buildFor = (origin: string, rule: AlwaysReason["rule"]): void => {
    for (const id of reach([origin], (one) => (isRead(one) ? graph.childrenOf(one) : [])))
      if (!isRead(id)) always[id] ??= { kind: "always", rule, text: graph.nameOf(origin) };
  };
  for (const id of writtenByHooks(plan, manifest, code, hooks)) buildFor(id, "written-by-hook");
  for (const id of loadedByPlugins(manifest)) buildFor(id, "plugin");
  return always;
}
