// Adds to a plan what reuse must know of the manifest.
import type { ReuseConfig } from "../../config/reuse.ts";
import { withMacros } from "../../dbt/appends/traits.ts";
import { CodeReader } from "../../dbt/fingerprints/code.ts";
import { digest } from "../../dbt/fingerprints/digest.ts";
import { isBuiltIn, readsOf } from "../../dbt/fingerprints/jinja-uses.ts";
import { type BuildSettings, valuesOf } from "../../dbt/fingerprints/settings.ts";
import { Graph, reach } from "../../dbt/graph.ts";
import type { Manifest } from "../../dbt/manifest.ts";
import { countedNodes, type Plan } from "../../dbt/plan.ts";
import { type Planner, select } from "../../dbt/process/planning.ts";
import { alwaysBuilt, MERGE_SETTINGS } from "../../dbt/reuse/always.ts";
import type { ReuseFacts } from "../../dbt/reuse/facts.ts";
import { logTablesOf } from "../../dbt/reuse/hooks.ts";
import {
  canRunHooksFirst,
  endHooksOverBuiltNodes,
  projectHookTexts,
  SETS_UP_SESSION,
} from "../../dbt/reuse/project-hooks.ts";

/** The variables with which dbt builds other tables, or judges a test otherwise. */
const BUILD_FLAG =
  /^DBT_(ENGINE_)?(WARN_ERROR|STORE_FAILURES|FULL_REFRESH|EMPTY|SAMPLE)|^(TZ|PGTZ|PGDATESTYLE|PGOPTIONS)$/;

function settingsDigest(manifest: Manifest, settings: BuildSettings): string {
  const withValues = (text: string): string[] => [
    text,
    valuesOf(readsOf(text), settings, manifest.metadata.project_name ?? "").digest,
  ];
  // A start hook can change the session in which every node runs.
  const sessionHooks = projectHookTexts(manifest, "on-run-start")
    .filter((text) => SETS_UP_SESSION.test(text))
    .map(withValues);
  // An edited end hook must reach every schema once. A log's values are left out, since one may be the run date.
  const endHooks = endHooksOverBuiltNodes(manifest).map((text) =>
    /\b(grant|revoke)\s/i.test(text) ? withValues(text) : [text],
  );
  const flags = Object.entries(settings.env).filter(([name]) => BUILD_FLAG.test(name));
  return digest([settings.project.flags ?? null, Object.fromEntries(flags), [...sessionHooks, ...endHooks]]);
}

function storedFailures(plan: Plan, manifest: Manifest): ReuseFacts["stored_failures"] {
  return Object.fromEntries(
    plan.planned.flatMap((id) => {
      const { resource_type, relation_name, database, schema, alias: name } = manifest.nodes[id] ?? {};
      return resource_type === "test" && relation_name && database && schema && name
        ? [[id, { database, schema, name }]]
        : [];
    }),
  );
}

/** Jinja's queries are no part of the compiled SQL, so a name in it counts as a table's when it has a schema. */
function queriedNames(ids: string[], plan: Plan, manifest: Manifest): ReuseFacts["queried"] {
  const tables = new Set(Object.values(plan.graph).map(({ relation }) => relation?.name.toLowerCase()));
  return Object.fromEntries(
    ids.flatMap((id) => {
      const node = manifest.nodes[id];
      const text = node ? withMacros(node.raw_code ?? "", node, manifest.macros ?? {}).toLowerCase() : "";
      const names = [...text.matchAll(/(?:\.["`]?|identifier\s*=\s*['"])(\w+)\b(?!\()/g)].flatMap(
        ([, name = ""]) => (tables.has(name) ? name : []),
      );
      return names.length > 0 ? [[id, [...new Set(names)]]] : [];
    }),
  );
}

function mergeFacts(ids: string[], manifest: Manifest): Pick<ReuseFacts, "custom_merges" | "keys"> {
  const incremental = ids.filter((id) => manifest.nodes[id]?.config?.materialized === "incremental");
  const setting = (id: string, name: string): unknown[] =>
    [Object(manifest.nodes[id]?.config)[name] ?? []].flat();
  const keys = incremental.map((id) => [id, setting(id, "unique_key").map(String)] as const);
  const replacesMerge = Object.entries(manifest.macros ?? {}).some(
    ([id, macro]) => /get_\w*merge_sql$/.test(id) && !isBuiltIn(manifest, macro.package_name),
  );
  return {
    custom_merges: incremental.filter(
      (id) => replacesMerge || MERGE_SETTINGS.some((name) => setting(id, name).length > 0),
    ),
    keys: Object.fromEntries(keys.filter(([, { length }]) => length > 0)),
  };
}

/** The plan as it is when reuse is off. Throws a UsageError for an `always_build` selector that matches nothing. */
export async function withReuseFacts(
  planner: Planner,
  plan: Plan,
  manifest: Manifest,
  settings: BuildSettings,
  config: ReuseConfig,
  code = new CodeReader(manifest, settings),
): Promise<Plan> {
  if (!config.enabled && !config.audit) return plan;
  const always = alwaysBuilt(plan, manifest, code);
  if (config.always_build.length > 0) {
    const graph = new Graph(plan.graph);
    const selected = await select(planner, "reuse.always_build", { select: config.always_build }, plan.graph);
    // A source or an ephemeral model is never built itself, so it stands for what reads it.
    const readers = (id: string): string[] =>
      graph.typeOf(id) === "source" || graph.isEphemeral(id) ? graph.childrenOf(id) : [];
    for (const id of reach(selected, readers)) always[id] = { kind: "always", rule: "always_build" };
  }
  const open = countedNodes(plan).filter((id) => !always[id]);
  const reuse: ReuseFacts = {
    adapter: manifest.metadata.adapter_type ?? "",
    dbt_version: manifest.metadata.dbt_version ?? "",
    settings: settingsDigest(manifest, settings),
    always,
    // dbt can't compile a unit test alone. Its model's SQL stands for it.
    compile: open.filter((id) => manifest.nodes[id] && code.readsOf(id).opaque),
    own_table: open.filter((id) => plan.graph[id]?.type === "model" && code.readsOf(id).ownTable),
    ...mergeFacts(open, manifest),
    marks: Object.fromEntries(
      open.map((id) => [id, code.marksOf(id)] as const).filter(([, marks]) => Object.keys(marks).length > 0),
    ),
    start_hook_logs: logTablesOf(projectHookTexts(manifest, "on-run-start")),
    unrepeatable_hooks: !canRunHooksFirst(manifest),
    queried: queriedNames(
      open.filter((id) => code.readsOf(id).queries),
      plan,
      manifest,
    ),
    stored_failures: storedFailures(plan, manifest),
  };
  return {
    ...plan,
    target: settings.target.place,
    code: plan.code ?? code.fingerprints(plan.planned),
    reuse,
  };
}
