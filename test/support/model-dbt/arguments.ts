// The model reads dbt's own command line, so a flag that sunup starts to pass is either modelled or refused.
import { parse } from "yaml";

/** Something that real dbt does and the model doesn't. It fails the test, and is never reported as dbt's error. */
export class NotModelledError extends Error {}

export interface ParsedArguments {
  /** As in run_results.json: build, compile, freshness, generate, list and so on. */
  which: string;
  select: string[];
  exclude: string[];
  resource_type: string[];
  vars: Record<string, unknown>;
  selector?: string;
  state?: string;
  indirect_selection?: string;
  event_time_start?: string;
  event_time_end?: string;
  project_dir?: string;
  profiles_dir?: string;
  profile?: string;
  target?: string;
  target_path?: string;
  full_refresh?: boolean;
  compile?: boolean;
  partial_parse?: boolean;
}

const LISTS = ["select", "exclude", "resource_type"];
const VALUES = `selector state indirect_selection event_time_start event_time_end project_dir profiles_dir
  profile target target_path`.split(/\s+/);
const SWITCHES = ["full_refresh", "compile", "partial_parse"];
const NO_EFFECT =
  `threads log_path log_level log_level_file log_format output output_keys no_quiet no_use_colors
  write_json no_send_anonymous_usage_stats no_defer static empty_catalog no_warn_error warn_error_options
  no_fail_fast no_populate_cache no_introspect no_version_check`.split(/\s+/);
const COMMANDS = { ls: "list", "source freshness": "freshness", "docs generate": "generate" };

export function parseArguments(argv: string[]): ParsedArguments {
  const groups: string[][] = [[]];
  for (const word of argv) {
    if (word.startsWith("--")) groups.push(word.slice(2).split(/=(.*)/s, 2));
    else groups.at(-1)?.push(word);
  }
  const [words, ...flags] = groups;
  const command = words.join(" ");
  const which = COMMANDS[command] ?? command;
  const args: ParsedArguments = { which, select: [], exclude: [], resource_type: [], vars: {} };
  for (const [flag, ...values] of flags) {
    const name = flag.replaceAll("-", "_");
    const positive = name.replace(/^no_/, "");
    if (LISTS.includes(name)) args[name].push(...values.flatMap((value) => value.split(" ")));
    else if (VALUES.includes(name)) args[name] = values[0];
    else if (SWITCHES.includes(positive)) args[positive] = name === positive;
    else if (name === "vars") args.vars = parse(values[0]);
    else if (!NO_EFFECT.includes(name)) throw new NotModelledError(`The model of dbt has no --${flag}.`);
  }
  return args;
}
