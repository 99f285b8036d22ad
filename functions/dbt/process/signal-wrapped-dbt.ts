// `dbt.executable` may be a script that starts dbt as its child, and a waiting shell passes no signal on.
import { readFileSync } from "node:fs";

function parentOf(pid: number): number {
  try {
    return Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0);
  } catch {
    return 0;
  }
}

/**
 * Signals the process that dbt's log names, and says whether it did. It must descend from ours:
 * a dbt in a container has a pid that means another process here.
 */
export function signalWrapped(loggedPid: number, wrapperPid: number, signal: NodeJS.Signals): boolean {
  for (let pid = parentOf(loggedPid); pid > 1; pid = parentOf(pid)) {
    if (pid !== wrapperPid) continue;
    try {
      return process.kill(loggedPid, signal);
    } catch {
      return false;
    }
  }
  return false;
}
