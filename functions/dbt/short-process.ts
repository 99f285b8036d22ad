// A dbt that only reads lives for seconds, and Python spends a quarter of them looking for garbage: while it
// imports dbt, and once more on its way out. A dbt that builds runs the user's own code, and is left as it is.
import { mkdir, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import type { DbtCommand } from "../ports/dbt.ts";
import type { Env } from "../ports/platform.ts";

const ONLY_READS: DbtCommand["kind"][] = ["parse", "list", "freshness", "docs"];

/** Python imports the first sitecustomize on its path, so this one steps aside for any other. */
const SITECUSTOMIZE = `import atexit, gc, os, sys
gc.set_threshold(50000)
atexit.register(gc.freeze)
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
del sys.modules["sitecustomize"]
import sitecustomize
`;

/** The environment for this command. It may refer to a file that is written under `targetPath`. */
export async function withLessCollecting(env: Env, command: DbtCommand, targetPath: string): Promise<Env> {
  if (!ONLY_READS.includes(command.kind)) return env;
  const folder = join(targetPath, "python");
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, "sitecustomize.py"), SITECUSTOMIZE);
  return { ...env, PYTHONPATH: [folder, env.PYTHONPATH].filter(Boolean).join(delimiter) };
}
