// What the dbt project reads besides its own nodes: from compiled SQL where the run has it, and else from all that
// the Jinja could give.
import type { Manifest, ManifestNode } from "../../../dbt/manifest.ts";
import { hooksOf, macroExpander, stringsIn, withoutRefs } from "../../../dbt/references/node-code.ts";
import type { Env } from "../../../lib/env.ts";
import { NameIndex } from "./names.ts";

export interface ProjectCode {
  manifest: Manifest;
  /** By unique id, for the nodes that this run built. */
  compiled: ReadonlyMap<string, string>;
  /** The values of every job's vars and of the project's own. Undefined when they could not be read. */
  vars: unknown;
  /** dbt's environment in each job. */
  envs: Env[];
}

export interface ProjectUsage {
  names: NameIndex;
  /** Why the project could be reading any table at all. */
  unknown: string | undefined;
}

const JINJA = /\{\{.*?\}\}|\{%.*?%\}/gs;
const LITERAL = /'([^'\s]*)'|"([^"\s]*)"/g;
const NAME_PREFIX = /['"]([\w.]+)['"]\s*[~+]/g;
const NAME_SUFFIX = /[~+]\s*['"]([\w.]+)['"]/g;
const CONDITIONAL = /\{%-?\s*if\b.*\{%-?\s*endif\s*-?%\}/s;
/** A table's own name, and not only its schema, comes from an expression. */
const NAME_FROM_JINJA =
  /\b(?:from|join|into|update|table)\s+(?:[\w`"*-]+\.)*[`"]?[*_]*\*[*_]*[`"]?(?![\w.*`"])/i;
const MAKES_TEXT =
  /\b(?:run_query|statement|load_result|get_column_values|get_query_results_as_dict|get_single_value|list_relations\w*)\b|~|\b(?:replace|join|format|strftime)\s*\(/;
const NOT_A_NAME = /\{\{-?\s*(?:ref\(\)|source\(\)|this)\s*-?\}\}/g;

/** The SQL, with `*` for whatever an expression gives. An expression that holds SQL, as a hook does, stays. */
const withWildcards = (code: string): string =>
  code
    .replace(NOT_A_NAME, "()")
    .replace(/\{\{(?:(?!\{\{).)*?\}\}/gs, "*")
    .replace(/\{%.*?%\}/gs, " ");

function addWritten(names: NameIndex, code: string, place: string): void {
  names.addSql(code, place);
  names.addSql(withWildcards(code), place);
  for (const [jinja] of code.matchAll(JINJA)) {
    const called = jinja.replace(/\b(env_var|var)\(\s*['"]\w+['"]/g, "$1(");
    for (const [, single, double] of called.matchAll(LITERAL)) names.addWords(single ?? double ?? "", place);
  }
}

/** For code that was not rendered: the names that it may put together. */
function addComposed(names: NameIndex, code: string, place: string): void {
  const addPattern = (pattern: string): void => {
    const [name = "", schema = "*"] = pattern.toLowerCase().split(".").reverse();
    names.add(schema || "*", name, place);
  };
  for (const [jinja] of code.matchAll(JINJA)) {
    for (const [, prefix] of jinja.matchAll(NAME_PREFIX)) addPattern(`${prefix}*`);
    for (const [, suffix] of jinja.matchAll(NAME_SUFFIX)) addPattern(`*${suffix}`);
    for (const [, single, double] of jinja.matchAll(LITERAL)) {
      const pattern = (single ?? double ?? "").replace(/%[sd]\b|%|\{\w*\}/g, "*");
      if (pattern.includes("*")) addPattern(pattern);
      else if (jinja.includes("get_relations_by_prefix")) addPattern(`${pattern}*`);
    }
  }
}

export function projectUsage({ manifest, compiled, vars, envs }: ProjectCode): ProjectUsage {
  const names = new NameIndex();
  const withMacros = macroExpander(manifest);
  let unknown: string | undefined;
  const addVariables = (code: string, place: string): void => {
    if (vars === undefined && /\bvar\(/.test(code))
      unknown ??= `${place} uses a var, and dbt_project.yml could not be read`;
    for (const [, name = ""] of code.matchAll(/\benv_var\(\s*\\?['"](\w+)/g))
      for (const env of envs) names.addWords(env[name] ?? "", `the variable ${name}`);
  };

  const nodes: ManifestNode[] = [
    ...[manifest.nodes, manifest.sources, manifest.functions].flatMap((section) =>
      Object.values(section ?? {}),
    ),
    ...Object.values(manifest.disabled ?? {}).flat(),
  ];
  for (const node of nodes) {
    const { name, raw_code = "", freshness, meta, config } = node;
    const { test_metadata, loaded_at_query } = node as {
      test_metadata?: { kwargs?: unknown };
      loaded_at_query?: string;
    };
    const settings = stringsIn([
      test_metadata?.kwargs,
      loaded_at_query,
      freshness?.filter,
      meta?.sunup,
      config?.meta?.sunup,
    ]);
    const code = withoutRefs([raw_code, hooksOf(node), ...settings].join("\n"));
    const sql = compiled.get(node.unique_id);
    if (sql !== undefined) names.addSql(sql, name);
    addWritten(names, code, name);
    addVariables(code, name);

    // Compiled SQL shows one branch of a condition, and no hook.
    const skipped = sql === undefined ? raw_code : (CONDITIONAL.exec(raw_code)?.[0] ?? "");
    const branches =
      sql !== undefined && withMacros(raw_code).slice(raw_code.length).includes("is_incremental");
    const unrendered = withoutRefs(withMacros(`${branches ? raw_code : skipped}\n${hooksOf(node)}`));
    addComposed(names, unrendered, name);
    if (!NAME_FROM_JINJA.test(withWildcards(unrendered))) continue;
    // The name may be worked out above the branch that uses it.
    const whole = withoutRefs(withMacros(`${raw_code}\n${hooksOf(node)}`));
    const isGlued = /\}\}_*\{\{/.test(unrendered);
    if (isGlued || MAKES_TEXT.test(whole.match(JINJA)?.join("\n") ?? ""))
      unknown ??= `${name} works out a table's name in code that this run did not compile`;
  }

  for (const [id, { macro_sql = "" }] of Object.entries(manifest.macros ?? {})) {
    const [, owner = "", macro] = id.split(".");
    if (owner === manifest.metadata.project_name)
      addWritten(names, withoutRefs(macro_sql), `the macro ${macro}`);
    else if (!/^dbt(_bigquery|_duckdb)?$/.test(owner)) names.addSql(macro_sql, `the macro ${macro}`);
    if (owner === manifest.metadata.project_name) addVariables(macro_sql, `the macro ${macro}`);
  }
  for (const value of stringsIn(vars)) {
    names.addWords(withoutRefs(value), "a var");
    addVariables(value, "a var");
  }
  return { names, unknown };
}
