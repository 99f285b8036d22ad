// Which arguments a manual dbt run may have. They are a list from end to end, and no shell ever reads them.
import { parse } from "yaml";
import type { Config } from "../../config/schema.ts";
import { messageOf, UsageError } from "../../lib/errors.ts";
import { suggestion } from "../../lib/text.ts";

const MAX_ARGUMENTS = 500;
const MAX_ARGUMENTS_BYTES = 16_000;

/** None of these takes SQL, a macro or a path from the caller. */
export const ALLOWED_SUBCOMMANDS = [
  ...["build", "run", "test", "seed", "snapshot", "compile", "parse", "ls", "list"],
  "source freshness",
];

/** How many values each takes. */
const ALLOWED_FLAGS: Record<string, "none" | "one" | "many"> = {
  "--select": "many",
  "-s": "many",
  "--exclude": "many",
  "--resource-type": "many",
  "--exclude-resource-type": "many",
  "--selector": "one",
  "--indirect-selection": "one",
  "--threads": "one",
  "--vars": "one",
  "--event-time-start": "one",
  "--event-time-end": "one",
  "--full-refresh": "none",
  "-f": "none",
  "--fail-fast": "none",
  "-x": "none",
  "--empty": "none",
  "--store-failures": "none",
  "--warn-error": "none",
};

/** dbt takes the last of a repeated flag, so sunup's own would override these silently. */
const OWN_FLAGS = /^--(project-dir|profiles-dir|target-path|log-path|log-format|log-level|no-write-json)$/;
/** dbt renders a var as Jinja, and models paste it into SQL. */
const PLAIN_VALUE = /^(?!.*--)[\p{L}\p{N}_.:@+/-]*( \d\d:[\d:.]+)?$/u;

export interface DbtArguments {
  /** Without --vars. */
  args: string[];
  /** They go on top of the config's own. */
  vars: Record<string, unknown>;
}

/** `--flag=value` and `-tvalue` as two items. */
const spelledOut = (args: string[]): string[] =>
  args.flatMap((arg) => (/^(--[\w-]+)=(.*)$/s.exec(arg) ?? /^(-[st])(.+)$/s.exec(arg))?.slice(1) ?? [arg]);

function readVars(text: string): Record<string, unknown> {
  let vars: unknown;
  try {
    vars = parse(text, { logLevel: "error" });
  } catch (error) {
    throw new UsageError(`--vars is not YAML or JSON: ${messageOf(error).split("\n")[0]}`);
  }
  if (typeof vars === "object" && vars !== null && !Array.isArray(vars)) return { ...vars };
  throw new UsageError(`--vars must be a map, such as '{day: 2026-01-31}'.`);
}

function checkVars(vars: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(vars)) {
    const isPlain = (item: unknown): boolean => typeof item !== "object" && PLAIN_VALUE.test(String(item));
    if (/^\w+$/.test(name) && [value].flat().every(isPlain)) continue;
    throw new UsageError(
      `--vars: ${name} is not allowed here. A value is a word, a number, a date or a time, or a list of those.`,
    );
  }
}

function checkAllowed(args: string[]): void {
  const subcommand = args.slice(0, args[0] === "source" ? 2 : 1);
  if (!ALLOWED_SUBCOMMANDS.includes(subcommand.join(" "))) {
    throw new UsageError(
      `dbt ${subcommand.join(" ")} is not allowed here. Start with one of: ${ALLOWED_SUBCOMMANDS.join(", ")}.`,
    );
  }
  const flags: { name: string; values: number }[] = [];
  for (const arg of args.slice(subcommand.length)) {
    const flag = flags.at(-1);
    const takes = ALLOWED_FLAGS[flag?.name ?? ""];
    if (arg.startsWith("-")) {
      const known = Object.keys(ALLOWED_FLAGS);
      if (!known.includes(arg)) {
        throw new UsageError(
          `${arg} is not allowed here.${suggestion(arg, known, 2)} Allowed: ${known.join(", ")}.`,
        );
      }
      flags.push({ name: arg, values: 0 });
    } else if (arg.trim() === "") throw new UsageError(`${flag?.name ?? "dbt"} has an empty value.`);
    else if (flag && (takes === "many" || (takes === "one" && flag.values === 0))) flag.values++;
    else throw new UsageError(`"${arg}" belongs to no flag. To choose models, put --select before it.`);
  }
  const bare = flags.find(({ name, values }) => values === 0 && ALLOWED_FLAGS[name] !== "none");
  if (bare) throw new UsageError(`${bare.name} needs a value.`);
}

/** `restricted` is for a caller who couldn't start dbt themselves: Pub/Sub and the web. */
export function readArguments(given: string[], { restricted }: { restricted: boolean }): DbtArguments {
  if (given.length > MAX_ARGUMENTS || Buffer.byteLength(JSON.stringify(given)) > MAX_ARGUMENTS_BYTES) {
    throw new UsageError(
      `dbt's arguments are over the limit of ${MAX_ARGUMENTS} items or ${MAX_ARGUMENTS_BYTES / 1000} KB. Use a selector.`,
    );
  }
  const args = spelledOut(given[0] === "dbt" ? given.slice(1) : given);
  if (args.some((arg) => /^-[a-z]+t/i.test(arg)))
    throw new UsageError("Give each short flag on its own, as in -f -t dev.");
  if (args.length === 0) throw new UsageError("Give dbt's arguments, as in: build --select orders+");
  if (args.some((arg) => arg.includes("\0"))) throw new UsageError("An argument holds a NUL character.");
  if (/\s/.test(args[0] ?? "")) {
    throw new UsageError(
      `"${args[0]}" is one argument. Give each on its own, as in ["build", "-s", "orders"].`,
    );
  }
  const own = args.find((arg) => OWN_FLAGS.test(arg));
  if (own) throw new UsageError(`sunup sets ${own} itself. Leave it out.`);
  if (restricted) checkAllowed(args);

  if (args.at(-1) === "--vars") throw new UsageError("--vars needs a value.");
  const vars = Object.assign({}, ...args.filter((_, index) => args[index - 1] === "--vars").map(readVars));
  if (restricted) checkVars(vars);
  return { args: args.filter((arg, index) => arg !== "--vars" && args[index - 1] !== "--vars"), vars };
}

/** The values of a flag that takes several, such as --select. */
export function flagValues(args: string[], ...names: string[]): string[] {
  let isWanted = false;
  return args.filter((arg) => {
    if (arg.startsWith("-")) isWanted = names.includes(arg);
    return isWanted && !arg.startsWith("-");
  });
}

/** The config as these arguments change it, so that the checks and the row counts look where dbt writes. */
export function configFor(config: Config, { args, vars }: DbtArguments): Config {
  const target = flagValues(args, "--target", "-t").at(-1) ?? config.dbt.target;
  const profile = flagValues(args, "--profile").at(-1) ?? config.dbt.profile;
  return { ...config, dbt: { ...config.dbt, target, profile, vars: { ...config.dbt.vars, ...vars } } };
}
