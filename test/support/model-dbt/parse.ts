// Reads a dbt project from disk into a manifest.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { parse } from "yaml";
import { NotModelledError, type ParsedArguments } from "./arguments.ts";
import { databaseName } from "./database.ts";
import { baseContext, CompilationError, macrosCalledBy, render } from "./jinja.ts";
import {
  addConfig,
  BUILT_IN_MACROS,
  columnsOf,
  defaultConfig,
  hash,
  type Json,
  listOf,
  macroOf,
  nodeFields,
  relationName,
} from "./manifest-shapes.ts";

const yamlByText = new Map<string, Json>();

function yamlOf(text: string): Json {
  try {
    if (!yamlByText.has(text)) yamlByText.set(text, parse(text) ?? {});
  } catch (error) {
    throw new CompilationError(`Syntax error in YAML: ${(error as Error).message}`);
  }
  return yamlByText.get(text) as Json;
}

/** "+post_hook" and "post-hook" are one key. */
const configKey = (key: string): string => key.replace(/^\+/, "").replace(/^(pre|post)_hook$/, "$1-hook");
const configLayer = (entries: Json = {}): Json =>
  Object.fromEntries(
    Object.entries(entries)
      .filter(([key]) => key !== "__keywords")
      .map(([key, value]) => [configKey(key), value]),
  );

export class ParsedProject {
  readonly nodes: Json = {};
  readonly sources: Json = {};
  readonly exposures: Json = {};
  readonly disabled: Json = {};
  readonly selectors: Json = {};
  readonly macros: (Json & { name: string; macro_sql: string })[] = [];
  readonly dir: string;
  readonly name: string;
  readonly settings: Json;
  readonly target: Json;
  readonly databasePath: string;
  readonly context: object;
  /** Stands for partial_parse.msgpack: what dbt will remember, and the inputs for which it does. */
  readonly cache: { key: string; unmatched: string[] };
  readonly #patches = new Map<string, { path: string; entry: Json }>();
  readonly #args: ParsedArguments;
  readonly #nowMs: number;

  constructor(args: ParsedArguments, cwd: string, env: Json, nowMs: number, cache?: ParsedProject["cache"]) {
    this.dir = resolve(cwd, args.project_dir ?? ".");
    this.#args = args;
    this.#nowMs = nowMs;
    this.settings = yamlOf(this.read("dbt_project.yml"));
    this.name = this.settings.name;
    const profiles = readFileSync(resolve(cwd, args.profiles_dir ?? ".", "profiles.yml"), "utf8");
    const profile = yamlOf(render(profiles, baseContext(args.vars, env)))[
      args.profile ?? this.settings.profile
    ];
    const name = args.target ?? profile.target;
    const output = profile.outputs[name];
    if (!output) throw new CompilationError(`The profile does not have a target named '${name}'.`);
    this.databasePath = resolve(cwd, output.path);
    this.target = { ...output, name, database: databaseName(output.path) };
    this.context = { ...baseContext({ ...this.settings.vars, ...args.vars }, env), target: this.target };
    this.cache = { key: hash(JSON.stringify([args.vars, this.target, this.settings])), unmatched: [] };

    this.#readMacros();
    const schemaFiles = ["models", "seeds", "snapshots"].flatMap((folder) => this.#files(folder, /\.ya?ml$/));
    for (const path of schemaFiles) this.#readSchemaFile(path);
    this.#readNodes();
    this.#readGenericTests(cache?.key === this.cache.key ? cache.unmatched : []);
    if (existsSync(join(this.dir, "selectors.yml")))
      for (const selector of yamlOf(this.read("selectors.yml")).selectors)
        this.selectors[selector.name] = selector;
    for (const node of [...Object.values(this.nodes), ...Object.values(this.exposures)]) this.#link(node);
  }

  read(path: string): string {
    return readFileSync(join(this.dir, path), "utf8");
  }

  get(id: string): Json {
    return this.nodes[id] ?? this.sources[id] ?? this.exposures[id];
  }

  ref(name: string): Json | undefined {
    return ["model", "seed", "snapshot"]
      .map((type) => this.nodes[`${type}.${this.name}.${name}`])
      .find(Boolean);
  }

  source(source: string, table: string): Json | undefined {
    return this.sources[`source.${this.name}.${source}.${table}`];
  }

  /** What a node's Jinja sees, apart from ref(), source(), config() and is_incremental(). */
  contextOf(node: Json): object {
    const { database = this.target.database, schema = this.target.schema, alias = node.name } = node;
    const relation = { database, schema, name: alias, identifier: alias, table: alias };
    return {
      ...this.context,
      this: { ...relation, toString: () => relationName(database, schema, alias) },
      flags: { WHICH: this.#args.which, FULL_REFRESH: this.#args.full_refresh ?? false },
      run_started_at: new Date(this.#nowMs).toISOString().replace("T", " ").replace("Z", "+00:00"),
      model: node,
    };
  }

  #files(folder: string, pattern: RegExp): string[] {
    if (!existsSync(join(this.dir, folder))) return [];
    const paths = readdirSync(join(this.dir, folder), { recursive: true, encoding: "utf8" });
    return paths
      .filter((path) => pattern.test(path))
      .map((path) => join(folder, path))
      .sort();
  }

  #macroIds(code: string): string[] {
    const macros = [...this.macros, ...BUILT_IN_MACROS] as ParsedProject["macros"];
    return macrosCalledBy(code, macros).map(({ unique_id }) => unique_id);
  }

  #readMacros(): void {
    for (const path of this.#files("macros", /\.sql$/)) {
      for (const [sql, name] of this.read(path).matchAll(/\{%-?\s*macro\s+(\w+).*?endmacro\s*-?%\}/gs))
        this.macros.push({ ...macroOf(this.name, name, path, sql), name, macro_sql: sql });
    }
    for (const macro of this.macros) macro.depends_on.macros = this.#macroIds(macro.macro_sql);
  }

  #identity(type: string, name: string, file: string, fqn: string[], id = name): Json {
    return {
      ...{ name, resource_type: type, package_name: this.name, unique_id: `${type}.${this.name}.${id}` },
      ...{ path: file.replace(/^[^/]*\//, ""), original_file_path: file, fqn: [this.name, ...fqn] },
      created_at: this.#nowMs / 1000,
    };
  }

  #readSchemaFile(path: string): void {
    const file = yamlOf(this.read(path));
    if (file.unit_tests) throw new NotModelledError("The model of dbt has no unit tests.");
    for (const entry of [...listOf(file.models), ...listOf(file.seeds), ...listOf(file.snapshots)])
      this.#patches.set(entry.name, { path, entry });
    for (const source of listOf(file.sources))
      for (const table of source.tables) this.#addSource(path, source, table);
    for (const { name, depends_on = [], config = {}, owner, ...entry } of listOf(file.exposures)) {
      const calls = depends_on.map((call: string) => `{{ ${call} }}`).join("");
      const { refs, sources } = this.#observe({ name }, calls);
      const exposure = {
        ...this.#identity("exposure", name, path, [name]),
        ...{
          description: "",
          label: null,
          maturity: null,
          url: null,
          meta: {},
          tags: [],
          ...config,
          ...entry,
        },
        ...{ owner: { email: null, ...owner }, config: { enabled: true, tags: [], meta: {}, ...config } },
        ...{ unrendered_config: {}, depends_on: { macros: [] }, refs, sources, metrics: [] },
      };
      this.exposures[exposure.unique_id] = exposure;
    }
  }

  #addSource(path: string, source: Json, table: Json): void {
    const given = { ...source, ...source.config, ...table, ...table.config };
    const { loaded_at_field = null, event_time = null, meta = {}, tags = [] } = given;
    const never = { count: null, period: null };
    const freshness = { warn_after: never, error_after: never, filter: null, ...given.freshness };
    const config = { event_time, freshness, loaded_at_field, loaded_at_query: null, meta, tags };
    const [database, schema, identifier] = [
      source.database ?? this.target.database,
      source.schema ?? source.name,
      table.identifier ?? table.name,
    ].map((text) => render(text, this.context));
    const names = [source.name, table.name];
    const node = {
      ...this.#identity("source", table.name, path, names, names.join(".")),
      ...{ path, database, schema, identifier, source_name: source.name, source_description: "", loader: "" },
      ...{ loaded_at_field, loaded_at_query: null, freshness, external: null, description: "", meta, tags },
      ...{ columns: columnsOf(table.columns), source_meta: {}, patch_path: null, doc_blocks: [] },
      quoting: { database: null, schema: null, identifier: null, column: null },
      ...{ config: { enabled: true, ...config, static_analysis: null }, unrendered_config: config },
      ...{ unrendered_database: source.database ?? null, unrendered_schema: source.schema ?? null },
      relation_name: relationName(database, schema, identifier),
    };
    this.sources[node.unique_id] = node;
    this.#patches.set(node.unique_id, { path, entry: table });
  }

  #readNodes(): void {
    for (const type of ["model", "seed", "snapshot", "test"]) {
      for (const file of this.#files(`${type}s`, /\.(sql|csv)$/)) {
        const text = this.read(file).trim();
        const stem = basename(file).replace(/\.\w+$/, "");
        const block = /\{%\s*snapshot\s+(\w+)\s*%\}(.*)\{%\s*endsnapshot/s.exec(text);
        const name = block?.[1] ?? stem;
        const fqn = [...dirname(file).split("/").slice(1), stem, ...(block ? [name] : [])];
        this.#addNode({
          ...this.#identity(type, name, file, fqn),
          raw_code: type === "seed" ? "" : (block?.[2] ?? text),
          checksum: { name: "sha256", checksum: hash(text) },
          ...(type === "seed" && { root_path: this.dir }),
        });
      }
    }
    let index = 0;
    for (const when of ["on-run-start", "on-run-end"]) {
      for (const [place, raw_code] of listOf(this.settings[when]).entries()) {
        const name = `${this.name}-${when}-${place}`;
        this.#addNode({
          ...this.#identity("operation", name, "./dbt_project.yml", ["hooks", name]),
          ...{ path: `hooks/${name}.sql`, raw_code, tags: [when], index: ++index },
          checksum: { name: "sha256", checksum: hash(this.read("dbt_project.yml").trim()) },
        });
      }
    }
  }

  /** Renders the code once without a warehouse, as dbt does, to see what it calls. */
  #observe(node: Json, code: string): { refs: Json[]; sources: string[][]; inline: Json } {
    const seen = { refs: [] as Json[], sources: [] as string[][], inline: {} };
    const noted = (_: unknown): string => "";
    const context = {
      ...{ ...this.contextOf(node), execute: false, is_incremental: () => false },
      ref: (name: string) => noted(seen.refs.push({ name, package: null, version: null })),
      source: (...names: string[]) => noted(seen.sources.push(names)),
      config: (entries: Json) => noted(Object.assign(seen.inline, configLayer(entries))),
    };
    try {
      render(code, context, this.macros);
    } catch (error) {
      const place = `${node.resource_type} ${node.name} (${node.original_file_path})`;
      throw new CompilationError(`in ${place}\n  ${(error as Error).message}`);
    }
    return seen;
  }

  /** The settings of dbt_project.yml that reach this node, outermost first. */
  #projectLayers({ resource_type, fqn }: Json): Json[] {
    const layers: Json[] = [];
    let level =
      this.settings[{ test: "data_tests", operation: "models" }[resource_type] ?? `${resource_type}s`];
    for (const name of [...fqn, ""]) {
      const own = Object.entries(level ?? {}).filter(
        ([key, value]) => key[0] === "+" || typeof value !== "object",
      );
      layers.push(configLayer(Object.fromEntries(own)));
      level = level?.[name];
    }
    return layers;
  }

  #addNode(node: Json, code: string = node.raw_code, given: Json = {}): void {
    const type = node.resource_type;
    const patch = type === "test" ? undefined : this.#patches.get(node.name);
    const { inline, refs, sources } = this.#observe(node, code);
    const fromYaml = [...this.#projectLayers(node), configLayer(patch?.entry.config), given];
    const config = defaultConfig(type);
    const rendered = ([key, value]: [string, unknown]): [string, unknown] => [
      key,
      typeof value === "string" && !key.endsWith("-hook") ? render(value, this.context) : value,
    ];
    for (const layer of fromYaml) addConfig(config, Object.fromEntries(Object.entries(layer).map(rendered)));
    addConfig(config, inline);
    const hooks = [...listOf(config["pre-hook"]), ...listOf(config["post-hook"])]
      .map(({ sql }) => sql)
      .join("\n");
    const inHooks = this.#observe(node, hooks);
    const place = [
      config.database ?? this.target.database,
      this.#schemaOf(node, config),
      config.alias ?? node.name,
    ];
    const hasRelation = !["test", "operation"].includes(type) && config.materialized !== "ephemeral";
    const whole = {
      ...{ ...nodeFields(type), database: place[0], schema: place[1], alias: place[2] },
      ...{ config, unrendered_config: Object.assign({}, ...fromYaml, inline) },
      ...{ tags: config.tags, meta: config.meta, relation_name: hasRelation ? relationName(...place) : null },
      ...(type !== "seed" && { refs: [...refs, ...inHooks.refs], sources: [...sources, ...inHooks.sources] }),
      depends_on: { macros: this.#macroIds(node.raw_code + hooks) },
      ...(patch && {
        patch_path: `${this.name}://${patch.path}`,
        description: patch.entry.description ?? "",
        columns: columnsOf(patch.entry.columns),
      }),
      ...node,
    };
    if (config.enabled) this.nodes[node.unique_id] = whole;
    else this.disabled[node.unique_id] = [whole];
  }

  #schemaOf(node: Json, { schema, target_schema }: Json): string {
    if (target_schema) return target_schema;
    if (!this.macros.some(({ name }) => name === "generate_schema_name"))
      return [this.target.schema, schema].filter(Boolean).join("_");
    return render(
      "{{ generate_schema_name(schema, node) }}",
      { ...this.context, schema, node },
      this.macros,
    ).trim();
  }

  /** As in dbt, the cache never looks again at YAML that matched no model, until that file changes. */
  #readGenericTests(unmatchedBefore: string[]): void {
    for (const [key, { path, entry }] of this.#patches) {
      const parent = this.sources[key] ?? this.ref(key);
      const mark = `${key} ${hash(this.read(path))}`;
      if (!parent || unmatchedBefore.includes(mark)) {
        this.cache.unmatched.push(mark);
        continue;
      }
      for (const column of listOf(entry.columns))
        for (const test of listOf(column.data_tests ?? column.tests))
          this.#addGenericTest(path, parent, column.name, test);
    }
  }

  #addGenericTest(path: string, parent: Json, column_name: string, test: string | Json): void {
    const [kind, { config = {}, arguments: given = {} }] =
      typeof test === "string" ? [test, {}] : Object.entries(test)[0];
    const { source_name } = parent;
    const call = source_name ? `source('${source_name}', '${parent.name}')` : `ref('${parent.name}')`;
    const words = Object.keys(given)
      .sort()
      .flatMap((key) => given[key]);
    const detail = [column_name, ...words].map((word) => String(word).replace(/\W+/g, "_")).join("__");
    const name = [source_name && "source", kind, source_name, parent.name, detail].filter(Boolean).join("_");
    const kwargs = { column_name, ...given, model: `{{ get_where_subquery(${call}) }}` };
    const id = `${name}.${hash(name + JSON.stringify(kwargs), "md5").slice(-10)}`;
    const settings = Object.entries(config).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
    const header = settings.length > 0 ? `{{ config(${settings.join(",")}) }}` : "";
    const node = {
      ...{ ...this.#identity("test", name, path, [name], id), path: `${name}.sql` },
      ...{ raw_code: `{{ test_${kind}(**_dbt_generic_test_kwargs) }}${header}`, column_name },
      checksum: { name: "none", checksum: "" },
      file_key_name: source_name ? `sources.${source_name}` : `${parent.resource_type}s.${parent.name}`,
      attached_node: source_name ? null : parent.unique_id,
      test_metadata: { name: kind, kwargs, namespace: null },
      depends_on: { macros: [`macro.dbt.test_${kind}`, "macro.dbt.get_where_subquery"] },
    };
    this.#addNode(node, `${given.to ? `{{ ${given.to} }}` : ""}{{ ${call} }}`, config);
  }

  #link(node: Json): void {
    if (node.resource_type === "seed") return;
    const idOf = (parent: Json | undefined, what: string): string => {
      if (parent) return parent.unique_id;
      const owner = `'${node.unique_id}' (${node.original_file_path})`;
      throw new CompilationError(`\n  Model ${owner} depends on a ${what} which was not found`);
    };
    const ids = [
      ...node.sources.map(([name, table]) =>
        idOf(this.source(name, table), `source named '${name}.${table}'`),
      ),
      ...node.refs.map(({ name }) => idOf(this.ref(name), `node named '${name}'`)),
    ];
    node.depends_on.nodes = [...new Set(ids)];
  }
}
