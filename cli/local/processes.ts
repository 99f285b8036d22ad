// Whether a process of ours still lives. A pid alone won't do: it is reused, and a zombie still has one.
import { existsSync, readdirSync, readFileSync } from "node:fs";

interface ProcessInfo {
  isZombie: boolean;
  group: number;
  startTicks: string;
}

function infoOf(pid: number): ProcessInfo | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return { isZombie: fields[0] === "Z", group: Number(fields[2]), startTicks: fields[19] ?? "0" };
  } catch {
    return undefined;
  }
}

/** Such as `4711-982233`: the pid and, where the system tells it, when the process began. */
export function identityOf(pid: number): string {
  return `${pid}-${infoOf(pid)?.startTicks ?? 0}`;
}

export const pidOf = (identity: string): number => Number.parseInt(identity, 10);

/** False when there is no such process, or no such group for a negative pid. */
export function sendSignal(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return Math.abs(pid) > 1 && process.kill(pid, signal);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

function isAnotherProcess(identity: string, info: ProcessInfo | undefined): boolean {
  return info !== undefined && info.startTicks !== identity.split("-")[1];
}

export function processLives(identity: string): boolean {
  const pid = pidOf(identity);
  const info = infoOf(pid);
  return (pid === process.pid || sendSignal(pid, 0)) && !info?.isZombie && !isAnotherProcess(identity, info);
}

/** Whether anything lives in the group that this process led: dbt can outlive its job. */
export function groupLives(identity: string): boolean {
  const leader = pidOf(identity);
  if (processLives(identity)) return true;
  if (!sendSignal(-leader, 0) || isAnotherProcess(identity, infoOf(leader))) return false;
  if (!existsSync("/proc/self")) return true;
  return readdirSync("/proc")
    .map(Number)
    .filter(Boolean)
    .some((pid) => {
      const info = infoOf(pid);
      return info?.group === leader && !info.isZombie;
    });
}
