// Tells dated models from current-state ones, by their code and config.
import type { DbtConfig } from "../../config/dbt.ts";
import { fillPlaceholders } from "../../config/vars.ts";
import { UsageError } from "../../lib/errors.ts";
import { Graph, type GraphNode, type ProjectGraph, reach } from "../graph.ts";
import type { Manifest, ManifestNode } from "../manifest.ts";
import { type DateFacts, dateFactsSchema } from "./facts.ts";
import { hourOf } from "./spans.ts";

type DateColumn = NonNullable<DateFacts["columns"]>[number];

/** A var or an environment variable that carries the run's time. */
interface Carrier {
  isTime: boolean;
  /** Set when its whole value is the run date plus so many days. */
  days?: number;
}

const COMMENT = /\{#[\s\S]*?#\}|\/\*[\s\S]*?\*\/|(?<!['"])--.*/g;
const READ = /\b(var|env_var)\s*\(\s*\\?["']([^"'\\]+)/g;
const DATE_NAME = /(^|_)(date|day|dt|ds|week|month)(_|$)|_on$|[a-z]date$/i;
const SAMPLE = { run_date: "2000-01-15", scheduled_at: "2000-01-15T09:00:00.000Z" };

function carriersOf({ vars, env }: Pick<DbtConfig, "vars" | "env">): Map<string, Carrier> {
  const own = { SUNUP_RUN_DATE: "{{ run_date }}", SUNUP_SCHEDULED_AT: "{{ scheduled_at }}" };
  const carriers = new Map<string, Carrier>();
  for (const [call, values] of Object.entries({ var: vars, env_var: { ...env, ...own } })) {
    for (const [name, value] of Object.entries(values)) {
      const text = typeof value === "string" ? value : JSON.stringify(value);
      const filled = fillPlaceholders(text, SAMPLE);
      if (filled === text) continue;
      const isDate = /^\d{4}-\d\d-\d\d$/.test(filled);
      const days = isDate ? (hourOf(filled) - hourOf(SAMPLE.run_date)) / 24 : undefined;
      carriers.set(`${call} ${name}`, { isTime: /\{\{\s*scheduled_at/.test(text), days });
    }
  }
  return carriers;
}

/** The project's and the packages' macros that a node reaches, by name. */
function macrosReached(node: ManifestNode, { macros = {} }: Manifest): Map<string, string> {
  const called = (user: object | undefined): string[] =>
    (Object(user).depends_on?.macros ?? []).filter((id: string) => macros[id]?.package_name !== "dbt");
  return new Map(
    [...reach(called(node), (id) => called(macros[id]))].map((id) => [
      id.slice(id.lastIndexOf(".") + 1),
      (macros[id]?.macro_sql ?? "").replace(COMMENT, " "),
    ]),
  );
}

/** The SQL with `§N§` wherever the run date plus N days stands, without its quotes and casts. */
function markDates(code: string, macros: Map<string, string>, carriers: Map<string, Carrier>): string {
  const bodyOf = (name: string): string | undefined =>
    macros
      .get(name)
      ?.replace(/\{%-?\s*(end)?macro\b.*?%\}/gs, "")
      .replace(/\breturn\s*\((.*)\)/s, "$1")
      .trim();
  let sql = [code, ...macros.values()].join(";\n");
  for (const [, name, value] of sql.matchAll(/\{%-?\s*set\s+(\w+)\s*=\s*([^%]*?)\s*-?%\}/g))
    sql = sql.replace(new RegExp(`\\{\\{-?\\s*${name}\\s*-?\\}\\}`, "g"), () => `{{ ${value} }}`);
  for (let depth = 0; depth < 3; depth++)
    sql = sql.replace(/\{\{-?\s*(?:\w+\.)?(\w+)\(\s*\)\s*-?\}\}/g, (call, name) => bodyOf(name) ?? call);
  return sql
    .replace(
      /\{\{-?\s*(var|env_var)\s*\(\s*["']([^"']+)["']\s*(?:,[^{}|]*)?\)\s*-?\}\}/g,
      (all, call, name) => {
        const days = carriers.get(`${call} ${name}`)?.days;
        return days === undefined ? all : `§${days}§`;
      },
    )
    .replace(/(?:\bdate\s*)?["'](§-?\d+§)["'](?:\s*::\s*date)?/gi, "$1")
    .replace(/\b(?:cast|date)\s*\(\s*(§-?\d+§|[\w.]+)(?:\s+as\s+date)?\s*\)/gi, "$1")
    .replace(/\s*::\s*date\b/gi, "");
}

/** Only where the date stands by itself: after any arithmetic, a column could hold another date. */
function columnsIn(sql: string): DateColumn[] {
  const selected = [...sql.matchAll(/(?:\bselect|,)\s*§(-?\d+)§\s+as\s+(\w+)/gi)].map(([, days, name]) => ({
    name: String(name),
    days: Number(days),
  }));
  const filters = /\b(?:where|and)\s+(?:\w+\.)?(\w+)\s*=\s*§(-?\d+)§(?!\s*[-+])/gi;
  const filtered = [...sql.matchAll(filters)].flatMap(([, column, days]) => {
    const renamed = new RegExp(`(?:\\bselect|,)\\s*(?:\\w+\\.)?${column}\\s+as\\s+(\\w+)`, "i").exec(
      sql,
    )?.[1];
    return [{ name: renamed ?? String(column), days: Number(days) }];
  });
  return [...selected, ...filtered];
}

interface Reading {
  code: string;
  carriers: Carrier[];
  columns: DateColumn[];
}

function settingsOf(node: ManifestNode): { dated?: boolean; date_column?: string } {
  const settings = { ...Object(node.meta?.sunup), ...Object(node.config?.meta?.sunup) };
  for (const [key, type] of Object.entries({ dated: "boolean", date_column: "string" })) {
    if (settings[key] === undefined || typeof settings[key] === type) continue;
    throw new UsageError(
      `${node.original_file_path}: meta.sunup.${key} is ${JSON.stringify(settings[key])}. ` +
        `It must be ${type === "boolean" ? "true or false" : "the name of a column"}.`,
    );
  }
  return settings;
}

function factsOf(node: ManifestNode, { traits }: GraphNode, own: Reading, above: Reading[]): DateFacts {
  const config = Object(node.config);
  const { dated, date_column } = settingsOf(node);
  const carriers = [own, ...above].flatMap((reading) => reading.carriers);
  const follows_date = carriers.length > 0 || undefined;
  if (dated === false) return { kind: "current", follows_date };
  if (traits.includes("microbatch")) {
    const { batch_size: size, lookback, begin } = config;
    const batch = { size, lookback: lookback ?? 1, begin: hourOf(String(begin)) };
    const parsed = dateFactsSchema.safeParse({ kind: "microbatch", batch });
    // dbt itself says what is wrong with the config.
    return parsed.data ?? { kind: "current" };
  }
  const found = [own, ...above].flatMap((reading) => reading.columns);
  const keys: string[] = [config.unique_key ?? []].flat().flatMap((key) => String(key).match(/\w+/g) ?? []);
  const partition = config.partition_by;
  const hasDateInKey = keys.some(
    (key) => DATE_NAME.test(key) || found.some(({ name }) => name.toLowerCase() === key.toLowerCase()),
  );
  // A merge replaces rows by key, whatever partition they are in.
  const replacesByDate =
    keys.length === 0 || config.incremental_strategy === "insert_overwrite"
      ? Boolean(partition) && !String(partition.data_type).startsWith("int")
      : false;
  const keepsDates =
    config.materialized === "incremental" &&
    !traits.includes("always-full-refresh") &&
    (traits.includes("append-only") || hasDateInKey || replacesByDate);
  if (!dated && !(follows_date && keepsDates)) return { kind: "current", follows_date };

  const days = found[0]?.days ?? carriers[0]?.days ?? 0;
  const startsFromLatest = traits.includes("reads-this") && /\bmax\s*\(/i.test(own.code);
  return {
    kind: "by-date",
    follows_date,
    follows_time: carriers.some(({ isTime }) => isTime) || undefined,
    catches_up: (startsFromLatest && found.length === 0) || undefined,
    branches: /\bis_incremental\b/.test(own.code) || undefined,
    columns: date_column ? [{ name: date_column, days }] : found,
  };
}

/** Gives each model that has code its `dates`. The job's vars and environment say what carries the run date. */
export function withDates(
  nodes: ProjectGraph,
  manifest: Manifest,
  settings: Pick<DbtConfig, "vars" | "env">,
): ProjectGraph {
  const known = carriersOf(settings);
  const readings = new Map<string, Reading>();
  for (const { unique_id, resource_type, raw_code, ...rest } of Object.values(manifest.nodes)) {
    if (resource_type !== "model" || raw_code === undefined) continue;
    const macros = macrosReached({ unique_id, resource_type, ...rest }, manifest);
    const own = raw_code.replace(COMMENT, " ");
    const code = [own, ...macros.values()].join("\n");
    const carriers = [...code.matchAll(READ)].flatMap(([, call, name]) => known.get(`${call} ${name}`) ?? []);
    const columns = carriers.length > 0 ? columnsIn(markDates(own, macros, known)) : [];
    readings.set(unique_id, { code, carriers, columns });
  }

  const graph = new Graph(nodes);
  const passesDateOn = (id: string): boolean => {
    const node = manifest.nodes[id];
    return readings.has(id) && nodes[id]?.materialized !== "incremental" && !(node && settingsOf(node).dated);
  };
  // Each node hears from the first model above it that reads the date, which keeps this linear.
  const heardFrom = new Map<string, Reading>();
  const readers = [...readings].filter(([, { carriers }]) => carriers.length > 0).map(([id]) => id);
  reach(readers, (id) => {
    const reading = readings.get(id)?.carriers.length ? readings.get(id) : heardFrom.get(id);
    if (!reading || !passesDateOn(id)) return [];
    for (const child of graph.childrenOf(id)) if (!heardFrom.has(child)) heardFrom.set(child, reading);
    return graph.childrenOf(id);
  });

  return Object.fromEntries(
    Object.entries(nodes).map(([id, node]) => {
      const [own, described, above] = [readings.get(id), manifest.nodes[id], heardFrom.get(id)];
      if (!own || !described) return [id, node];
      // A filter above says nothing of a column here once the model reads the date in a way of its own.
      const inherited = above && [own.carriers.length > 0 ? { ...above, columns: [] } : above];
      return [id, { ...node, dates: factsOf(described, node, own, inherited ?? []) }];
    }),
  );
}
