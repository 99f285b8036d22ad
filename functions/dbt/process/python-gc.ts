// Python spends a second or two of each dbt process looking for garbage: while it imports dbt, and again and
// again on its way out. This has it look less often, and leave to the system what is still alive at the exit.
import { mkdir, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import type { Env } from "../../lib/env.ts";
import type { DbtCommand } from "../../ports/dbt.ts";

/** These can run Python models, whose garbage may have finalizers to run. */
const RUNS_MODELS: DbtCommand["kind"][] = ["build", "retry"];

/** Python imports the first sitecustomize on its path, so this one steps aside for any other. */
const sitecustomize = (collectsAtExit: boolean): string => `import atexit, gc, os, sys
gc.set_threshold(50000)
atexit.register(gc.freeze)
${collectsAtExit ? "atexit.register(gc.collect)" : ""}
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
del sys.modules["sitecustomize"]
import sitecustomize
`;

/** The environment for this command. It may refer to a file that is written under `targetPath`. */
export async function withLessCollecting(env: Env, command: DbtCommand, targetPath: string): Promise<Env> {
  if (command.kind === "custom") return env;
  const folder = join(targetPath, "python");
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, "sitecustomize.py"), sitecustomize(RUNS_MODELS.includes(command.kind)));
  return { ...env, PYTHONPATH: [folder, env.PYTHONPATH].filter(Boolean).join(delimiter) };
}
