// Finds the sources that a node reads without source(). Nothing is compiled yet, so this reads the SQL around the
// Jinja, and lets each expression stand for any text that the node, its macros and their vars hold.

import { type ProjectGraph, reach } from "../dbt/graph.ts";
import type { Manifest, ManifestNode } from "../dbt/manifest.ts";
import type { Env } from "../lib/env.ts";
import type { Dialect, Relation } from "../ports/warehouse.ts";
import { dialectOf } from "./dialects.ts";
import { isBlank, tokenize } from "./sql-tokens.ts";

export interface JinjaValues {
  /** Those of dbt_project.yml, and then those of the command line. */
  vars: Record<string, unknown>;
  env: Env;
}

/** What one piece of code says. A table is the parts of its name, in lower case. */
interface CodeReading {
  tables: string[][];
  /** The tables, if the whole text is put where a table belongs. */
  asTable: string[][];
  texts: string[];
  calls: string[];
}

const EXPRESSION = "__sunup_jinja__";
const STRING = String.raw`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`;
const JINJA = new RegExp(String.raw`\{#.*?#\}|\{([{%])((?:${STRING}|[^'"])*?)[}%]\}`, "gs");
const DBT_RELATION = /\b(?:ref|source)\s*\([^()]*\)/g;
const ENDS_FROM = new Set(
  "select where group having order qualify window limit set values union ;".split(" "),
);
/** In these, FROM comes before a column. */
const TAKES_FROM = new Set(["extract", "substring", "trim", "overlay"]);
const DEFAULT_SCHEMAS = ["main", "public"];
/** Stands for the schema of a relation that Jinja holds, which may be any source's. */
const ANY_SCHEMA = "__sunup_schema__";
const INNERMOST_IF = /\{%-?\s*if\b(?:(?!%\}).)*%\}((?:(?!\{%-?\s*if\b).)*?)\{%-?\s*endif\s*-?%\}/gs;
const NEXT_BRANCH = /\{%-?\s*(?:else|elif)\b.*?%\}/s;
const PYTHON_STRING = /#[^\n]*|"""(.*?)"""|'''(.*?)'''|"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'/gs;
const READERS = new Set(["model", "snapshot", "test"]);

/** The names in FROM and JOIN clauses, apart from those of CTEs. */
function tablesIn(sql: string, dialect: Dialect): string[][] {
  const tokens = tokenize(sql.toLowerCase(), dialect).filter((token) => !isBlank(token));
  const textAt = (index: number): string => tokens[index]?.text ?? "";
  const ctes = new Set<string | undefined>();
  const tables: string[][] = [];
  const outer: { inFrom: boolean; opener: string }[] = [];
  let clause = { inFrom: false, opener: "" };
  let expectsTable = false;
  for (const [index, { kind, text, parts }] of tokens.entries()) {
    const wasExpected: boolean = expectsTable;
    expectsTable = false;
    if (text === "(") {
      outer.push(clause);
      clause = { inFrom: wasExpected, opener: textAt(index - 1) };
      expectsTable = wasExpected;
    } else if (text === ")") clause = outer.pop() ?? clause;
    else if (text === "from" || text === "join" || (text === "using" && textAt(index + 1) !== "(")) {
      const isDistinctFrom = textAt(index - 1) === "distinct" && ["is", "not"].includes(textAt(index - 2));
      expectsTable = !isDistinctFrom && !TAKES_FROM.has(clause.opener);
      clause.inFrom ||= expectsTable;
    } else if (text === ",") expectsTable = clause.inFrom;
    else if (ENDS_FROM.has(text)) clause.inFrom = false;
    else if (kind === "name" && wasExpected) tables.push(parts);
    else if (
      kind === "name" &&
      textAt(index + 1) === "as" &&
      /^(\(|not|materialized)$/.test(textAt(index + 2))
    )
      ctes.add(parts[0]);
  }
  return tables.filter((parts) => parts.length > 1 || parts[0] === EXPRESSION || !ctes.has(parts[0]));
}

function stringsIn(value: unknown): string[] {
  if (typeof value === "object" && value !== null) return Object.values(value).flatMap(stringsIn);
  return value === undefined || value === null ? [] : [String(value)];
}

/** The code as it is, and with every `if` taking its first branch, its second, and so on. */
function withEachBranch(code: string): string[] {
  const variants = new Set([code]);
  for (let branch = 0, most = 1; branch < most; branch++) {
    let variant = code;
    for (let before = ""; before !== variant; ) {
      before = variant;
      variant = variant.replace(INNERMOST_IF, (_whole, body: string) => {
        const branches = body.split(NEXT_BRANCH);
        most = Math.max(most, branches.length);
        return branches[Math.min(branch, branches.length - 1)] ?? "";
      });
    }
    if (most > 1) variants.add(variant);
  }
  return [...variants];
}

/** Any string of a Python model may be a query, a table's name or a part of one. */
function readPython(code: string, dialect: Dialect, values: JinjaValues): CodeReading[] {
  return [...code.replace(DBT_RELATION, "").matchAll(PYTHON_STRING)].map((match) => {
    const text = match.slice(1).join("");
    const reading = read(text.replace(/\{[^{}]*\}/g, EXPRESSION), dialect, values);
    const named = reading.asTable.filter((parts) => parts.length > 1);
    return { ...reading, tables: [...reading.tables, ...named], texts: [text.toLowerCase()] };
  });
}

function read(code: string, dialect: Dialect, { vars, env }: JinjaValues, depth = 0): CodeReading {
  const texts: string[] = [];
  const calls: string[] = [];
  const sql = code.replace(JINJA, (_whole, opener: string | undefined, body = "") => {
    if (!opener || /^-?\s*config\s*\(/.test(body)) return " ";
    const rest: string = body.replace(DBT_RELATION, "");
    if (opener === "{" && /^[\s-]*(this)?[\s-]*$/.test(rest)) return "0";
    for (const [literal] of rest.matchAll(new RegExp(STRING, "gs"))) texts.push(literal.slice(1, -1));
    for (const [, name = ""] of rest.matchAll(/\b(\w+)\s*\(/g)) calls.push(name);
    for (const [, kind, name = ""] of rest.matchAll(/\b(env_)?var\s*\(\s*["']([^"']+)/g))
      texts.push(...stringsIn(kind ? env[name] : vars[name]));
    for (const [, owner] of rest.matchAll(/(\w*)\.(?:schema|dataset)\b/g))
      texts.push(owner === "target" || owner === "this" ? "target.schema" : ANY_SCHEMA);
    return opener === "{" ? EXPRESSION : " ";
  });
  // A text may be a query, or hold Jinja of its own.
  const inner = depth < 3 ? texts.map((text) => read(text, dialect, { vars, env }, depth + 1)) : [];
  return {
    tables: [...tablesIn(sql, dialect), ...inner.flatMap(({ tables }) => tables)],
    asTable: [
      ...tablesIn(`from ${sql.slice(0, 1000)}`, dialect).slice(0, 1),
      ...inner.flatMap(({ asTable }) => asTable),
    ],
    texts: [...texts.map((text) => text.toLowerCase()), ...inner.flatMap((reading) => reading.texts)],
    calls: [...calls, ...inner.flatMap((reading) => reading.calls)],
  };
}

function fits(part: string, name: string, texts: ReadonlySet<string>): boolean {
  if (!part.includes(EXPRESSION)) return part === name;
  const pattern = part
    .split(EXPRESSION)
    .map((piece) => piece.replace(/\W/g, "\\$&"))
    .join("(.*)");
  return (
    new RegExp(`^${pattern}$`)
      .exec(name)
      ?.slice(1)
      .every((piece) => texts.has(piece)) ?? false
  );
}

function isNameOf(
  parts: string[],
  { database, schema, name }: Relation,
  texts: ReadonlySet<string>,
): boolean {
  const [table = "", second, third] = parts.toReversed();
  if (!fits(table, name, texts)) return false;
  const isDefault = DEFAULT_SCHEMAS.includes(schema);
  // One expression may put the whole name together.
  if (second === undefined) return isDefault || (table === EXPRESSION && texts.has(schema));
  if (third === undefined) return fits(second, schema, texts) || (isDefault && second === database);
  return fits(second, schema, texts) && (third === database || third.includes(EXPRESSION));
}

const lowered = ({ database, schema, name }: Relation): Relation => ({
  database: database.toLowerCase(),
  schema: schema.toLowerCase(),
  name: name.toLowerCase(),
});

function indexBy<T>(entries: [string, T][]): Map<string, T[]> {
  const index = new Map<string, T[]>();
  for (const [key, value] of entries) (index.get(key) ?? index.set(key, []).get(key))?.push(value);
  return index;
}

/** The graph, with each source among the parents of the nodes that name its table, or another source for it. */
export function withUnnamedSources(
  graph: ProjectGraph,
  manifest: Manifest,
  values: JinjaValues,
): ProjectGraph {
  const relations = Object.entries(graph).flatMap(([id, { type, relation, materialized }]) =>
    relation && materialized !== "ephemeral"
      ? [{ id, isSource: type === "source", ...lowered(relation) }]
      : [],
  );
  const keyOf = ({ database, schema, name }: Relation): string => JSON.stringify([database, schema, name]);
  const built = new Set(relations.filter(({ isSource }) => !isSource).map(keyOf));
  const sources = relations.filter((relation) => relation.isSource && !built.has(keyOf(relation)));
  if (sources.length === 0) return graph;
  const byTable = indexBy(sources.map((source) => [source.name, source]));

  const byRelation = indexBy(sources.map((source) => [keyOf(source), source.id]));
  const sameTable = new Map(sources.map((source) => [source.id, byRelation.get(keyOf(source)) ?? []]));
  const schemas = new Set(sources.map(({ schema }) => schema));

  const { adapter_type: adapter } = manifest.metadata;
  const dialect = dialectOf(adapter);
  const macroCode = indexBy(
    Object.entries(manifest.macros ?? {})
      .filter(([, macro]) => macro.package_name !== "dbt" && macro.package_name !== `dbt_${adapter}`)
      // A dispatched macro is called by the name after its prefix.
      .map(([id, macro]) => [id.replace(/^.*\.(\w+?__)?/, ""), macro.macro_sql ?? ""]),
  );
  const readJinja = (code: string): CodeReading[] =>
    withEachBranch(code).map((variant) => read(variant, dialect, values));
  const macroReadings = new Map<string, CodeReading[]>();
  const readMacro = (name: string): CodeReading[] => {
    const readings = macroReadings.get(name) ?? (macroCode.get(name) ?? []).flatMap(readJinja);
    macroReadings.set(name, readings);
    return readings;
  };

  function sourcesReadBy(node: ManifestNode): string[] {
    const config: Record<string, unknown> = node.config ?? {};
    const hooks = [config["pre-hook"], config["post-hook"]].flat().map((hook) => Object(hook).sql ?? "");
    const code = node.raw_code ?? "";
    const own = [
      ...(Object(node).language === "python" ? readPython(code, dialect, values) : readJinja(code)),
      ...hooks.filter(Boolean).flatMap(readJinja),
    ];
    const callsOf = (readings: CodeReading[]): string[] => readings.flatMap(({ calls }) => calls);
    const all = [...own, ...[...reach(callsOf(own), (name) => callsOf(readMacro(name)))].flatMap(readMacro)];
    const tables = all.flatMap((reading) => reading.tables);
    if (tables.some((parts) => parts.includes(EXPRESSION)))
      tables.push(...all.flatMap(({ asTable }) => asTable.filter((parts) => parts.length > 1)));
    const texts = new Set(
      all.flatMap((reading) => reading.texts).flatMap((text) => [text, ...text.split(".").filter(Boolean)]),
    );
    if (texts.has("target.schema")) texts.add(node.schema?.toLowerCase() ?? "");
    if (texts.has(ANY_SCHEMA)) for (const schema of schemas) texts.add(schema);
    return tables.flatMap((parts) => {
      const table = parts.at(-1) ?? "";
      const names = table.includes(EXPRESSION)
        ? [...texts].map((text) => table.replaceAll(EXPRESSION, () => text))
        : [table];
      return names
        .flatMap((name) => byTable.get(name) ?? [])
        .filter((source) => isNameOf(parts, source, texts))
        .map(({ id }) => id);
    });
  }

  return Object.fromEntries(
    Object.entries(graph).map(([id, node]) => {
      const found =
        READERS.has(node.type) && manifest.nodes[id]
          ? [
              ...sourcesReadBy(manifest.nodes[id]),
              ...node.parents.flatMap((parent) => sameTable.get(parent) ?? []),
            ]
          : [];
      return [id, found.length > 0 ? { ...node, parents: [...new Set([...node.parents, ...found])] } : node];
    }),
  );
}
