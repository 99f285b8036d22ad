import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { localPlatform } from "../../cli/local/platform.ts";
import type { Platform } from "../../functions/ports/platform.ts";

/** A pipeline in an empty folder that logs and sends nothing, for benchmarks that fill its store themselves. */
export function quietPlatform(configDir: string, config: object): Platform {
  writeFileSync(join(configDir, "sunup.yml"), stringify(config));
  writeFileSync(join(configDir, "dbt_project.yml"), "name: bench");
  return localPlatform({ configDir, env: {}, log: () => undefined, suppressEffects: true, commandFlags: [] });
}
