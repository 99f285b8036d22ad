import { existsSync } from "node:fs";
import { dirname, join } from "node:path";

/** A file that ships with sunup, whether this code runs from its source or from dist/. */
export function packageFile(path: string): string {
  let folder = import.meta.dirname;
  while (!existsSync(join(folder, "package.json")) && folder !== dirname(folder)) folder = dirname(folder);
  return join(folder, path);
}
