// The machine's processes, as `ps` lists them on both Linux and macOS.
import { execaSync } from "execa";

export interface ProcessInfo {
  pid: number;
  parent: number;
  group: number;
  isZombie: boolean;
  /** To the second. */
  startedAtMs: number;
}

const COLUMNS = ["pid", "ppid", "pgid", "stat", "lstart"].flatMap((name) => ["-o", `${name}=`]);

/** Undefined when `ps` failed, which says nothing about any process. */
export function readProcessTable(): ProcessInfo[] | undefined {
  const { failed, stdout } = execaSync("ps", ["-A", ...COLUMNS], {
    // The start time is printed in the local language and time zone.
    env: { PATH: `${process.env.PATH}:/bin:/usr/bin`, LC_ALL: "C", TZ: "UTC0" },
    extendEnv: false,
    cwd: "/",
    reject: false,
  });
  if (failed) return undefined;
  const table = stdout.split("\n").map((line) => {
    const [pid, parent, group, state = "", ...started] = line.trim().split(/\s+/);
    return {
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      isZombie: state.startsWith("Z"),
      startedAtMs: Date.parse(`${started.join(" ")} UTC`),
    };
  });
  // A list that lacks this very process was not understood.
  return table.some(({ pid, startedAtMs }) => pid === process.pid && startedAtMs > 0) ? table : undefined;
}
