import * as z from "zod";
import { parseInput } from "./problems.ts";
import { type Config, configSchema } from "./schema.ts";

/** What a run keeps from start to end, whatever is deployed meanwhile. */
export const releaseSchema = z.looseObject({
  id: z.string(),
  /** The Cloud Run job that holds this release's image. */
  job_name: z.string(),
  commit: z.string().nullable(),
  /** sunup.yml as written. Config keys keep working, so this opens in every later version with no migration. */
  config: z.record(z.string(), z.unknown()),
});

export type Release = z.output<typeof releaseSchema>;

let last: { source: string; config: Config } | undefined;

/** Remembers the last answer, since every poll asks again. */
export function configOf(release: Release): Config {
  const source = JSON.stringify(release.config);
  if (last?.source !== source) {
    last = {
      source,
      config: parseInput(`The config of release ${release.id}`, configSchema, release.config),
    };
  }
  return last.config;
}
