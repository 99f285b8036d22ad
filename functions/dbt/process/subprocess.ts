import { once } from "node:events";
import { messageOf, UsageError } from "../../lib/errors.ts";
import type { Dbt, DbtIo, Workspace } from "../../ports/dbt.ts";
import { commandLine } from "./command-line.ts";
import { readLines, spawnForLines } from "./lines.ts";
import { withLessCollecting } from "./python-gc.ts";
import { signalWrapped } from "./signal-wrapped-dbt.ts";

/** Cloud Run sends SIGKILL ten seconds after SIGTERM, and progress has to be saved before that. */
const STOP_GRACE_MS = 6000;

export function dbtSubprocess(workspace: Workspace): Dbt {
  const { executable, projectDir, env } = workspace;
  return {
    projectPath: projectDir,
    async run(command, { targetPath, onLine, signal }) {
      const child = spawnForLines(executable, commandLine(command, workspace, targetPath), {
        // A relative DuckDB path follows the working directory, not --project-dir.
        cwd: projectDir,
        env: await withLessCollecting(env, command, targetPath),
      });
      await once(child, "spawn").catch((error) => {
        throw new UsageError(
          `Can't start dbt (${executable}): ${messageOf(error)}. Set dbt.executable or $SUNUP_DBT.`,
        );
      });

      let loggedPid = 0;
      const onOutput: DbtIo["onLine"] = (line) => {
        loggedPid ||= Number(/"pid":\s*(\d+)/.exec(line)?.[1] ?? 0);
        return onLine(line);
      };
      const signalDbt = (name: NodeJS.Signals): boolean =>
        signalWrapped(loggedPid, Number(child.pid), name) || child.kill(name);
      let killTimer: NodeJS.Timeout | undefined;
      const stop = (): void => {
        // dbt cancels its queries on SIGINT only. SIGTERM would end it and leave them running.
        signalDbt("SIGINT");
        killTimer = setTimeout(() => signalDbt("SIGKILL"), STOP_GRACE_MS);
      };
      if (signal.aborted) stop();
      else signal.addEventListener("abort", stop);
      try {
        const [[code, endedBy]] = await Promise.all([
          once(child, "exit"),
          readLines(child.stdout, onOutput),
          readLines(child.stderr, onLine),
        ]);
        return { code, signal: endedBy };
      } finally {
        signal.removeEventListener("abort", stop);
        clearTimeout(killTimer);
        child.kill("SIGKILL");
      }
    },
  };
}
