import { UsageError } from "../../lib/errors.ts";
import type { Dbt, DbtIo, Workspace } from "../../ports/dbt.ts";
import { commandLine } from "./command-line.ts";
import { readLines } from "./lines.ts";
import { withLessCollecting } from "./python-gc.ts";
import { envFor } from "./strictness.ts";

/** Cloud Run sends SIGKILL ten seconds after SIGTERM, and progress has to be saved before that. */
const STOP_GRACE_MS = 6000;

export function dbtSubprocess(workspace: Workspace): Dbt {
  const { executable, projectDir } = workspace;
  return {
    projectPath: projectDir,
    async run(command, { targetPath, onLine, signal }) {
      // Loaded late, because a function starts no process.
      const [{ execa }, { signalWrapped }] = await Promise.all([
        import("execa"),
        import("./signal-wrapped-dbt.ts"),
      ]);
      const child = execa(executable, commandLine(command, workspace, targetPath), {
        // A relative DuckDB path follows the working directory, not --project-dir.
        cwd: projectDir,
        env: await withLessCollecting(envFor(command, workspace), command, targetPath),
        extendEnv: false,
        stdin: "ignore",
        buffer: false,
        reject: false,
        // It would send SIGTERM.
        cleanup: false,
      });
      if (!child.pid) {
        throw new UsageError(
          `Can't start dbt (${executable}): ${(await child).originalMessage}. Set dbt.executable or $SUNUP_DBT.`,
        );
      }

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
        const [ended] = await Promise.all([
          child,
          readLines(child.stdout, onOutput),
          readLines(child.stderr, onLine),
        ]);
        return { code: ended.exitCode ?? null, signal: ended.signal ?? null };
      } finally {
        signal.removeEventListener("abort", stop);
        clearTimeout(killTimer);
        child.kill("SIGKILL");
      }
    },
  };
}
