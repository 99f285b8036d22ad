// Whether a process of ours still lives. A pid alone won't do: it is reused, and a zombie still has one.
import { uptime } from "node:os";
import { UsageError } from "../../functions/lib/errors.ts";
import { type ProcessInfo, readProcessTable } from "../../functions/lib/process-table.ts";
import { sendSignal } from "../../functions/lib/signals.ts";
import type { Liveness } from "../../functions/ports/compute.ts";

/** `ps` rounds to seconds, and so may the time of boot. */
const TOLERANCE_MS = 3000;

const sinceBootMs = ({ startedAtMs }: ProcessInfo): number => startedAtMs - (Date.now() - uptime() * 1000);

/**
 * Such as `4711-982233-t1767225600`: the pid and when the process began, in hundredths of a second since boot
 * and in Unix time. Setting the clock shifts the last on Linux and the other on macOS, so either may match.
 * Version 0.1.0 stored only the first two parts, with 0 for a time that it couldn't read.
 */
export function identityOf(pid: number): string {
  const table = readProcessTable();
  if (!table) throw new UsageError("sunup needs the program `ps`, which failed. Install the package procps.");
  const info = table.find((row) => row.pid === pid);
  if (!info) return `${pid}-0`;
  return `${pid}-${Math.max(1, Math.round(sinceBootMs(info) / 10))}-t${info.startedAtMs / 1000}`;
}

let own: string | undefined;

export function ownIdentity(): string {
  own ??= identityOf(process.pid);
  return own;
}

export const pidOf = (identity: string): number => Number.parseInt(identity, 10);

function livenessIn(table: ProcessInfo[], identity: string, wholeGroup: boolean): Liveness {
  const [, hundredths, seconds] = /^\d+-(\d+)(?:-t(\d+))?/.exec(identity) ?? [];
  const pid = pidOf(identity);
  const lives = table.some((row) => !row.isZombie && (row.pid === pid || (wholeGroup && row.group === pid)));
  if (!lives) return "ended";
  const info = table.find((row) => row.pid === pid);
  if (!info) return "running";
  if (!Number(hundredths)) return "unknown";
  const gapsMs = [Number(hundredths) * 10 - sinceBootMs(info), Number(seconds) * 1000 - info.startedAtMs];
  return gapsMs.some((ms) => Math.abs(ms) <= TOLERANCE_MS) ? "running" : "ended";
}

/** An identity may have more after it. `wholeGroup` counts the group that it led, since dbt can outlive its job. */
export function livenessOf(identity: string, { wholeGroup = false } = {}): Liveness {
  if (own && identity.startsWith(own)) return "running";
  const pid = pidOf(identity);
  // In a container, the command itself may be process 1.
  if (pid !== 1 && !sendSignal(pid, 0) && !(wholeGroup && sendSignal(-pid, 0))) return "ended";
  const table = readProcessTable();
  return table ? livenessIn(table, identity, wholeGroup) : "unknown";
}
