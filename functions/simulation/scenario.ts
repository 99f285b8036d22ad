// A scenario says what happens in a simulated night. An empty one is a good night.
import * as z from "zod";
import { findProblems } from "../config/problems.ts";
import {
  duration,
  flag,
  listOf,
  name,
  oneOf,
  parseDuration,
  parsedText,
  text,
  wholeNumber,
} from "../config/values.ts";

const times = wholeNumber(1, 1_000_000).optional();

const arrival = parsedText(
  (words) => (words.toLowerCase() === "never" ? { ms: Infinity } : parseDuration(words)),
  (words) => `"${words}" is not an arrival. Write the time after the run starts, such as 4h, or never.`,
);

export const scenarioSchema = z.strictObject({
  description: text.optional(),
  /** Top-level keys that replace those of sunup.yml. */
  config: z.record(z.string(), z.unknown()).prefault({}),
  /** Each model with its parents. A parent is a model, or `source:NAME.TABLE`. */
  models: z.record(name, listOf(text)).optional(),
  /** By the name of a late source or gate, or `*` for all others. Default: already there. */
  arrivals: z.record(z.string(), arrival).prefault({}),
  stale_sources: listOf(text).prefault([]),
  parse_error: text.optional(),
  /** `times` is how many tries fail. Default: all of them. */
  failures: listOf(
    z.strictObject({
      model: name,
      error: text.prefault("Syntax error: Unexpected end of script"),
      kills_dbt: flag.prefault(false),
      times,
    }),
  ).prefault([]),
  steps: z.record(name, z.strictObject({ error: text, times })).prefault({}),
  /** What Google Cloud does to a step's call. This key and those below take effect on a laptop only. */
  interruptions: listOf(
    z.strictObject({ step: name, kind: oneOf(["unreachable", "crash"]), times }),
  ).prefault([]),
  dbt_busy_for: duration.optional(),
  /** Commands that arrive meanwhile, in order. Those not yet due when the run ends are sent then. */
  commands: listOf(z.looseObject({ after: duration, command: text })).prefault([]),
});

export type Scenario = z.output<typeof scenarioSchema>;

/** Checks a scenario and keeps it as written, which is how it travels and is stored. */
export const rawScenarioSchema = z
  .record(z.string(), z.unknown(), { error: "must be the scenario itself, as a map of keys." })
  .superRefine((raw, context) => {
    const parsed = findProblems(scenarioSchema, raw);
    for (const problem of "problems" in parsed ? parsed.problems : [])
      context.addIssue({ code: "custom", ...problem });
  });
