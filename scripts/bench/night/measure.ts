// Runs a night, by sunup or by hand, and says what it cost.
import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { execa, execaSync } from "execa";
import { packageFile } from "../../../cli/local/package-files.ts";
import type { BenchProject } from "./project.ts";

export const DBT = packageFile(".venv/bin/dbt");
// Extra certificates would be read at each start of Node, and no night here makes a connection.
export const QUIET_ENV = { ...process.env, DO_NOT_TRACK: "1", NODE_EXTRA_CA_CERTS: undefined };

export interface NightMeasurement {
  /** Wall time, less the time spent waiting for the late source. */
  workingMs: number;
  /** The peaks of the command line, and of its largest job process. */
  commandMb: number;
  jobMb: number;
  arrivalToDbtMs?: number;
  /** Such as "400 of 400 nodes done, 360 reused". */
  buildDetail: string;
}

export function timed(
  project: BenchProject,
  program: string,
  args: string[],
  env: NodeJS.ProcessEnv = QUIET_ENV,
): number {
  const startedAt = performance.now();
  execaSync(program, args, { cwd: project.dir, env, extendEnv: false, stdio: ["ignore", "ignore", "pipe"] });
  return performance.now() - startedAt;
}

export const runDateOf = (day: number): string => new Date(Date.UTC(2025, 0, day)).toISOString().slice(0, 10);

export function emptyTarget(project: BenchProject): void {
  rmSync(join(project.dir, "target"), { recursive: true, force: true });
}

/** What a cron user types. */
export function nightByHand(project: BenchProject): number {
  return [["source", "freshness"], ["build"], ["docs", "generate"]].reduce(
    (ms, args) => ms + timed(project, DBT, args),
    0,
  );
}

export interface NightOptions {
  /** The source lands only once the run waits for it. */
  late?: boolean;
  /** A shell line that runs before each `dbt build`, on dbt's output. */
  beforeBuild?: string;
}

export async function nightBySunup(
  project: BenchProject,
  runDate: string,
  options: NightOptions = {},
): Promise<NightMeasurement> {
  const path = (name: string): string => join(project.dir, `.bench-${name}`);
  const lines = (name: string): string[] => readFileSync(path(name), "utf8").trim().split("\n");
  for (const name of ["starts", "usage"]) writeFileSync(path(name), "");
  const before = options.beforeBuild ? `[ "$1" = build ] && ${options.beforeBuild}` : "";
  writeFileSync(path("dbt"), `#!/bin/bash\n: > "${path("starts")}"\n${before}\nexec "${DBT}" "$@"\n`, {
    mode: 0o755,
  });
  // Each Node process reports its own peak as it exits.
  const report = `require("fs").appendFileSync(${JSON.stringify(path("usage"))}, JSON.stringify(process.resourceUsage()) + "\\n")`;
  writeFileSync(path("report.cjs"), `process.on("exit", () => ${report});`);
  if (!options.late) await project.land(runDate);

  const env = { ...QUIET_ENV, SUNUP_DBT: path("dbt"), NODE_OPTIONS: `--require "${path("report.cjs")}"` };
  const startedAt = Date.now();
  const child = execa(process.execPath, [packageFile("dist/cli.js"), "run", "--date", runDate], {
    cwd: project.dir,
    env,
    extendEnv: false,
    stdio: ["ignore", "pipe", "inherit"],
    buffer: false,
    reject: false,
  });
  const at: { waiting?: number; landed?: number; arrived?: number; dbtStarted?: number } = {};
  let [last, buildDetail] = ["", ""];
  for await (const line of createInterface(child.stdout)) {
    last = line || last;
    buildDetail = /[\d,]+ of [\d,]+ nodes done.*/.exec(line)?.[0] ?? buildDetail;
    if (line.includes("Waiting for late")) {
      at.waiting = Date.now();
      await project.land(runDate);
      at.landed = Date.now();
    } else if (at.waiting && line.includes("late-sources arrived")) at.arrived = Date.now();
    else if (at.arrived && line.includes("late-freshness succeeded"))
      at.dbtStarted ??= statSync(path("starts")).mtimeMs;
  }
  const { exitCode } = await child;
  if (exitCode !== 0) throw new Error(`sunup exited with ${exitCode}: ${last}`);

  const usages: NodeJS.ResourceUsage[] = lines("usage").map((line) => JSON.parse(line));
  const megabytes = usages.map(({ maxRSS }) => maxRSS / 1024);
  return {
    workingMs: Date.now() - startedAt - ((at.arrived ?? 0) - (at.waiting ?? 0)),
    buildDetail,
    // The command line exits last.
    commandMb: megabytes.at(-1) ?? 0,
    jobMb: Math.max(...megabytes.slice(0, -1)),
    arrivalToDbtMs: at.dbtStarted && at.landed && at.dbtStarted - at.landed,
  };
}
