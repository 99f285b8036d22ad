// What a piece of Jinja can reach, read from its text. dbt's own list of a node's macros lacks those that are
// called only while it runs, and grows during a build.
import { reach } from "../graph.ts";
import type { Manifest } from "../manifest.ts";
import { digest } from "./digest.ts";
import { writeStatements } from "./write-statements.ts";

/** What, apart from the code itself, decides the text that some Jinja gives. */
export interface JinjaReads {
  vars: string[];
  env: string[];
  /** It computes the name of a var, so any var may be meant. */
  anyVar: boolean;
  /** It asks the warehouse, dbt's graph or the invocation, or computes a name. Only compiling shows the result. */
  opaque: boolean;
  /** It sends SQL to the warehouse while it is rendered. */
  queries: boolean;
  /** Its text has a statement that writes. With `queries`, even compiling it may change a table. */
  writes: boolean;
  /** The clock, chance or dbt's invocation id. */
  clock: boolean;
  /** Its own table, which its own build changes. */
  ownTable: boolean;
  /** What YAML declares about the node, such as its columns or `meta`. */
  declarations: boolean;
}

export interface JinjaUses extends JinjaReads {
  /** Stands for the text of every macro that it reaches. */
  macros: string;
  createsFunction: boolean;
}

const TAGS = /\{\{[\s\S]*?\}\}|\{%[\s\S]*?%\}/g;
const QUOTED = /'[^'\n]*'|"[^"\n]*"/g;
const NAMED_READ = /\b(var|env_var)(?:\.has_var)?\s*\(\s*(?:\w+\s*=\s*)?(?:(['"])([^'"]*)\2\s*[,)])?/g;
const QUERY =
  /\brun_query\b|\b(statement|load_(cached_)?relation|get_column(s_in|_schema)_\w+|list_(schemas|relations)\w*|check_schema_exists)\s*\(|\badapter(\[|\.(get_|list_|execute|check_|already_|add_query))/;
const ADAPTER_WRITES = /\badapter\.(drop|truncate|rename)_(relation|schema)\b|\bcreate_(table|view)_as\s*\(/;
const COMMENT = /\{#[\s\S]*?#\}|\/\*[\s\S]*?\*\/|--\s.*/g;
/** What no fingerprint covers: dbt's graph, the invocation, the login, a file's path, and names that are computed. */
const UNTRACKED =
  /\bgraph\s*(\.\w|\[)|\b(selected_resources|invocation_args_dict)\b|\bcontext\s*(\[|\.get\b)|\brender\s*\(\s*[^\s)]|\bmodel(\.|\[['"])(fqn|\w*path|group|access)\b|\btarget(\[|\.(?!(name|target_name|type|schema|dataset|database|dbname|project)\b)\w)/;
/** The function is given another name, or handed to a macro. */
const HANDED_ON = /[=(,]\s*(var|env_var)\s*(?:[,)]|-?%\})/g;
const PYTHON_ENV = /\b(environ|getenv)\b/;
/** Arithmetic on a given date, with `modules.datetime`, is not the clock. */
const CLOCK =
  /\b(run_started_at|invocation_id|thread_id)\b|\|\s*random\b|(?<!\bdbt_date)\.(now|utcnow|today)\s*\(|\bmodules\b[\s\S]*\b(now|utcnow|today)\b/;
const DECLARATIONS =
  /\bmodel(\.|\[['"])(columns|meta|tags|config|description)\b|\bconfig\.(meta_|(get|require)\(\s*['"](meta|tags))/;
const CREATES_FUNCTION = /\bcreate\s+(or\s+replace\s+)?(\w+\s+)?(function|macro|procedure)\b/i;

const all = (text: string, pattern: RegExp): string[] => text.match(pattern) ?? [];

/** A hook nests tags in a string, where they can't be told from SQL, so names are sought in the whole text. */
export function readsOf(text: string): JinjaReads {
  const tags = all(text, TAGS).join("\n");
  const jinja = tags === "" ? "" : text;
  const calls = [...jinja.matchAll(NAMED_READ)];
  const names = (kind: string): string[] =>
    calls.flatMap(([, called, , name]) => (called === kind && name !== undefined ? [name] : []));
  const computes = (kind: string): boolean =>
    [...tags.matchAll(HANDED_ON)].some(([, called]) => called === kind) ||
    [...tags.matchAll(NAMED_READ)].some(([, called, , name]) => called === kind && name === undefined);
  const computesEnv = computes("env_var");
  const hasNestedTags = /\}\}|%\}/.test(jinja.replace(TAGS, ""));
  const queries = QUERY.test(tags) || ADAPTER_WRITES.test(tags);
  return {
    vars: names("var"),
    env: [
      ...names("env_var"),
      ...(computesEnv || PYTHON_ENV.test(text) ? all(text, QUOTED).map((word) => word.slice(1, -1)) : []),
    ],
    anyVar: computes("var"),
    opaque: computesEnv || queries || UNTRACKED.test(tags),
    queries,
    writes: writeStatements(jinja.replace(COMMENT, " ")).length > 0 || ADAPTER_WRITES.test(tags),
    clock: CLOCK.test(hasNestedTags ? jinja : tags),
    ownTable: /\b(is_incremental|this)\b/.test(tags),
    declarations: DECLARATIONS.test(tags),
  };
}

export function joinReads(parts: JinjaReads[]): JinjaReads {
  return {
    vars: [...new Set(parts.flatMap(({ vars }) => vars))].sort(),
    env: [...new Set(parts.flatMap(({ env }) => env))].sort(),
    anyVar: parts.some(({ anyVar }) => anyVar),
    opaque: parts.some(({ opaque }) => opaque),
    queries: parts.some(({ queries }) => queries),
    writes: parts.some(({ writes }) => writes),
    clock: parts.some(({ clock }) => clock),
    ownTable: parts.some(({ ownTable }) => ownTable),
    declarations: parts.some(({ declarations }) => declarations),
  };
}

/** The words in its tags that may be a macro's name. A quoted word is one only in a dispatch or a look-up. */
function namesIn(text: string): string[] {
  const tags = all(text, TAGS).join("\n");
  return [
    ...all(tags.replace(QUOTED, " "), /\w+/g),
    ...all(tags, /\w+(?=\s*\()/g),
    ...[...tags.matchAll(/(?:dispatch\s*\(\s*(?:\w+\s*=\s*)?|context\s*\[\s*)['"](\w+)/g)].map(
      ([, name = ""]) => name,
    ),
  ];
}

/** dbt's and the adapter's own macros, which change only with their version. */
export function isBuiltIn(manifest: Manifest, packageName: string | undefined): boolean {
  return packageName === "dbt" || packageName === `dbt_${manifest.metadata.adapter_type}`;
}

interface Macro {
  digest: string;
  calls: string[];
  reads: JinjaReads;
  createsFunction: boolean;
}

/** A project's macros. Each is read once, and so is each set of them that nodes start from. */
export class MacroIndex {
  readonly #manifest: Manifest;
  readonly #idsByName = new Map<string, string[]>();
  readonly #macros = new Map<string, Macro>();
  readonly #reached = new Map<string, JinjaUses>();

  constructor(manifest: Manifest) {
    this.#manifest = manifest;
    const adapter = manifest.metadata.adapter_type ?? "";
    // Redshift and Databricks fall back on the macros of the adapters that they extend.
    const ownPrefixes = new Set(["default", adapter, { redshift: "postgres", databricks: "spark" }[adapter]]);
    for (const id of Object.keys(manifest.macros ?? {})) {
      const name = id.slice(id.lastIndexOf(".") + 1);
      const [, prefix, dispatched] = /^([a-z\d]+)__(.+)$/.exec(name) ?? [];
      for (const key of dispatched && ownPrefixes.has(prefix) ? [name, dispatched] : [name])
        this.#idsByName.set(key, [...(this.#idsByName.get(key) ?? []), id]);
    }
  }

  /** `names` and `ids` add macros that the text doesn't name itself. */
  usesOf(text: string, names: string[] = [], ids: string[] = []): JinjaUses {
    const roots = [...new Set([...this.#named([...namesIn(text), ...names]), ...this.#own(ids)])].sort();
    const key = roots.join();
    const reached = this.#reached.get(key) ?? this.#reachFrom(roots);
    this.#reached.set(key, reached);
    return {
      ...joinReads([reached, readsOf(text)]),
      macros: reached.macros,
      createsFunction: reached.createsFunction || CREATES_FUNCTION.test(text),
    };
  }

  #named(names: string[]): string[] {
    return names.flatMap((name) => this.#idsByName.get(name) ?? []);
  }

  #own(ids: string[]): string[] {
    const manifest = this.#manifest;
    return ids.filter(
      (id) => manifest.macros?.[id] && !isBuiltIn(manifest, manifest.macros[id].package_name),
    );
  }

  #reachFrom(roots: string[]): JinjaUses {
    const ids = [...reach(roots, (id) => this.#macro(id).calls)].sort();
    const macros = ids.map((id) => this.#macro(id));
    return {
      ...joinReads(macros.map(({ reads }) => reads)),
      macros: digest(macros.map((macro) => macro.digest)),
      createsFunction: macros.some(({ createsFunction }) => createsFunction),
    };
  }

  #macro(id: string): Macro {
    const known = this.#macros.get(id);
    if (known) return known;
    const { macro_sql: sql = "", package_name } = this.#manifest.macros?.[id] ?? {};
    // dbt's own macros ask the warehouse in order to build, which doesn't shape a node's SQL.
    const ownSql = isBuiltIn(this.#manifest, package_name) ? "" : sql;
    const macro = {
      digest: digest([id, sql]),
      calls: this.#named([...new Set(namesIn(sql))]),
      reads: readsOf(ownSql),
      createsFunction: CREATES_FUNCTION.test(ownSql),
    };
    this.#macros.set(id, macro);
    return macro;
  }
}
