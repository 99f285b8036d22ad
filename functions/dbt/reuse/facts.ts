// What a plan keeps for reuse, so that a build step needs no manifest.
import * as z from "zod";
import { alwaysSchema } from "./decision.ts";

const relationSchema = z.object({ database: z.string(), schema: z.string(), name: z.string() });

export const reuseFactsSchema = z.object({
  adapter: z.string(),
  dbt_version: z.string(),
  /** A digest of what shapes every build and is in no node's code: dbt's flags and the start hooks. */
  settings: z.string(),
  always: z.record(z.string(), alwaysSchema),
  /** Their Jinja asks the warehouse or the graph, so only compiling shows whether their SQL is the same. */
  compile: z.array(z.string()),
  /** Their Jinja names `this` or asks is_incremental(). */
  own_table: z.array(z.string()),
  /** Their config or a macro of the project shapes the merge, so the same rows merged again may change the table. */
  custom_merges: z.array(z.string()).optional(),
  /** The `unique_key` of each incremental model. */
  keys: z.record(z.string(), z.array(z.string())).optional(),
  /** For each node that reads a var or an environment variable, a mark of each one's value. */
  marks: z.record(z.string(), z.record(z.string(), z.string())).optional(),
  /** Set when the start hooks change no table but these, which are logs. */
  start_hook_logs: z.array(z.string()).optional(),
  /** An extra run of the hooks, before the models, could double or lose rows. */
  unrepeatable_hooks: z.boolean().optional(),
  /** For a node whose Jinja queries, the names of the project's tables that it spells out, in lower case. */
  queried: z.record(z.string(), z.array(z.string())).optional(),
  /** The tables of the tests that store their failures. */
  stored_failures: z.record(z.string(), relationSchema),
});

export type ReuseFacts = z.output<typeof reuseFactsSchema>;
