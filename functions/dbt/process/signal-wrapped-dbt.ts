// `dbt.executable` may be a script that starts dbt as its child, and a waiting shell passes no signal on.
import { readProcessTable } from "../../lib/process-table.ts";
import { sendSignal } from "../../lib/signals.ts";

/**
 * Signals the process that dbt's log names, and says whether it did. It must descend from ours:
 * a dbt in a container has a pid that means another process here.
 */
export function signalWrapped(loggedPid: number, wrapperPid: number, signal: NodeJS.Signals): boolean {
  const parents = new Map(readProcessTable()?.map(({ pid, parent }) => [pid, parent]));
  for (let pid = parents.get(loggedPid) ?? 0; pid > 1; pid = parents.get(pid) ?? 0)
    if (pid === wrapperPid) return sendSignal(loggedPid, signal);
  return false;
}
