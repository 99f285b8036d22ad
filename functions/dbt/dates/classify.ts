// Tells dated models from current-state ones, by their code and config.
import type { DbtConfig } from "../../config/dbt.ts";
import { fillPlaceholders } from "../../config/vars.ts";
import { UsageError } from "../../lib/errors.ts";
import { Graph, type GraphNode, type ProjectGraph, reach } from "../graph.ts";
import type { Manifest, ManifestNode } from "../manifest.ts";
import { type DateFacts, dateFactsSchema } from "./facts.ts";
import { hourOf } from "./spans.ts";
import { type Carrier, clockColumnsIn, type DateUse, dateUseIn, markDates, watermarkIn } from "./sql.ts";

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

interface Reading extends DateUse {
  code: string;
  carriers: Carrier[];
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

function preHooksOf(node: ManifestNode): string[] {
  const config = Object(node.config);
  return [config["pre-hook"] ?? config.pre_hook ?? []].flat().map((hook) => hook.sql ?? hook);
}

/** A pre-hook that deletes from a date onwards. */
const deletesLaterRows = (node: ManifestNode): boolean =>
  preHooksOf(node).some((hook) => /\bdelete\s+from\b[^>]*>/i.test(hook) && !hook.includes("<"));

const SELECTS_FROM_THIS = /(?<!\bdelete\s+)\b(?:from|join)\s*\{\{-?\s*this\b/i;
/** The greatest value in the whole table, which serves as well for a date that comes late. */
const NEXT_NUMBER = /\bmax\s*\(\s*\w+\s*\)[\s,\d)]*from\s*\{\{-?\s*this\s*-?\}\}\s*\)/gi;
const LEAVES_OUT_ROWS = /\bnot\s+(?:in|exists)\b|\bis\s+null\b|\bexcept\b|\banti\b|\bdelete\b/i;

/** It reads its own table for a value, such as the next number, and not to leave out the rows that it has. */
function appendsDateAgain(
  node: ManifestNode,
  { traits }: GraphNode,
  own: Reading,
  dates: DateFacts,
): boolean {
  const code = [own.code, ...preHooksOf(node)].join("\n");
  const isOneDate = dates.kind === "by-date" && own.columns.length > 0;
  return (
    isOneDate &&
    traits.includes("append-only") &&
    SELECTS_FROM_THIS.test(code) &&
    !watermarkIn(code) &&
    !LEAVES_OUT_ROWS.test(code)
  );
}

function factsOf(
  node: ManifestNode,
  { traits }: GraphNode,
  own: Reading,
  above: Reading[],
  clockColumns: Set<string>,
): DateFacts {
  const config = Object(node.config);
  const { dated, date_column } = settingsOf(node);
  const carriers = [own, ...above].flatMap((reading) => reading.carriers);
  const follows_date = carriers.length > 0 || undefined;
  if (dated === false) return { kind: "current", follows_date };
  if (traits.includes("microbatch")) {
    const { batch_size: size, lookback, begin } = config;
    const batch = { size, lookback: lookback ?? 1, begin: hourOf(String(begin)) };
    // Each date replaces the whole month or year with what it was on that date.
    const changes_later = follows_date && ["month", "year"].includes(size) ? true : undefined;
    const parsed = dateFactsSchema.safeParse({ kind: "microbatch", batch, changes_later });
    // dbt itself says what is wrong with the config.
    return parsed.data ?? { kind: "current" };
  }
  const found = [own, ...above].flatMap((reading) => reading.columns);
  const keys: string[] = [config.unique_key ?? []].flat().flatMap((key) => String(key).match(/\w+/g) ?? []);
  const partition = config.partition_by;
  const isInKey = (name: string): boolean => keys.some((key) => key.toLowerCase() === name.toLowerCase());
  const hasRunDateInKey = [...found.map(({ name }) => name), ...own.derived, date_column ?? ""].some(isInKey);
  const hasDateInKey = hasRunDateInKey || keys.some((key) => DATE_NAME.test(key));
  // A merge replaces rows by key, whatever partition they are in.
  const replacesByDate =
    keys.length === 0 || config.incremental_strategy === "insert_overwrite"
      ? Boolean(partition) && !String(partition.data_type).startsWith("int")
      : false;
  const keepsDates =
    config.materialized === "incremental" &&
    !traits.includes("always-full-refresh") &&
    (traits.includes("append-only") || hasDateInKey || replacesByDate);
  const latest = traits.includes("reads-this") ? watermarkIn(own.code) : undefined;
  const watermark =
    latest && !clockColumns.has(latest.toLowerCase()) && !traits.includes("always-full-refresh")
      ? latest
      : undefined;
  if (!dated && !(follows_date && keepsDates)) return { kind: "current", follows_date, watermark };

  const days = found[0]?.days ?? carriers[0]?.days ?? 0;
  const startsFromLatest = traits.includes("reads-this") && /\bmax\s*\(/i.test(own.code);
  const compared = [own, ...above].flatMap((reading) => reading.compared);
  // As in a total for the month so far: the date in its key is not the one that it is filtered by.
  const sharesKeys = keys.length > 0 && !hasRunDateInKey && compared.length > 0 && !compared.some(isInKey);
  // As in a running balance. One that appends can't be built again.
  const carriesOver = !traits.includes("append-only") && SELECTS_FROM_THIS.test(own.code);
  return {
    kind: "by-date",
    watermark,
    changes_later: (!latest && (sharesKeys || carriesOver || deletesLaterRows(node))) || undefined,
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
    const use = dateUseIn(carriers.length > 0 ? markDates(own, macros, known) : "");
    readings.set(unique_id, { code, carriers, ...use });
  }
  const clockColumns = new Set([...readings.values()].flatMap(({ code }) => clockColumnsIn(code)));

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
      const inherited = above && [own.carriers.length > 0 ? { ...above, columns: [], compared: [] } : above];
      const dates = factsOf(described, node, own, inherited ?? [], clockColumns);
      if (!appendsDateAgain(described, node, own, dates)) return [id, { ...node, dates }];
      const traits = node.traits.filter((trait) => trait !== "reads-this");
      const carries_over = SELECTS_FROM_THIS.test(own.code.replace(NEXT_NUMBER, " ")) || undefined;
      return [id, { ...node, traits, dates: { ...dates, carries_over } }];
    }),
  );
}
