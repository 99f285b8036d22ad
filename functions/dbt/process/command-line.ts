import { join } from "node:path";
import type { Selection } from "../../config/dbt.ts";
import type { DbtCommand, Workspace } from "../../ports/dbt.ts";

const option = (name: string, value: string | number | undefined): string[] =>
  value === undefined ? [] : [name, String(value)];

function selectionArgs({ select = [], exclude = [], selector }: Selection): string[] {
  return [
    ...(select.length > 0 ? ["--select", ...select] : []),
    ...(exclude.length > 0 ? ["--exclude", ...exclude] : []),
    ...option("--selector", selector),
  ];
}

function exactSetArgs(stateDir: string): string[] {
  return ["--state", stateDir, "--select", "result:skipped", "--indirect-selection", "empty", "--no-defer"];
}

function commandArgs(command: DbtCommand, workspace: Workspace): string[] {
  const threads = option("--threads", workspace.threads);
  switch (command.kind) {
    case "parse":
    case "deps":
      return [command.kind];
    case "freshness":
      return ["source", "freshness", ...selectionArgs(command.selection), ...threads];
    case "list":
      return [
        "ls",
        "--output",
        "json",
        "--output-keys",
        "unique_id",
        ...selectionArgs(command.selection),
        ...option("--state", command.stateDir),
      ];
    case "build":
      return [
        "build",
        ...exactSetArgs(command.stateDir),
        ...option("--event-time-start", command.eventTime?.start),
        ...option("--event-time-end", command.eventTime?.end),
        // Filling a gap must not start the table afresh.
        ...(workspace.fullRefresh && !command.eventTime ? ["--full-refresh"] : []),
        ...threads,
      ];
    case "retry":
      return ["retry", "--state", command.stateDir, ...threads];
    case "compile":
      return ["compile", ...exactSetArgs(command.stateDir), ...threads];
    case "docs":
      return [
        "docs",
        "generate",
        "--static",
        command.compile ? "--compile" : "--no-compile",
        ...(command.emptyCatalog ? ["--empty-catalog"] : []),
      ];
    case "custom":
      return command.args;
  }
}

/** Flags beat the user's DBT_* variables and project flags, so each one that sunup relies on is spelled out. */
export function commandLine(command: DbtCommand, workspace: Workspace, targetPath: string): string[] {
  const args = commandArgs(command, workspace);
  const unlessGiven = (name: string, value: string | undefined): string[] =>
    args.some((arg) => arg === name || arg.startsWith(`${name}=`)) ? [] : option(name, value);
  const takesTargetPath = !["deps", "debug", "clean"].includes(args[0] ?? "");
  return [
    ...args,
    ...["--project-dir", workspace.projectDir],
    ...option("--profiles-dir", workspace.profilesDir),
    ...unlessGiven("--profile", workspace.profile),
    ...unlessGiven("--target", workspace.target),
    ...unlessGiven(
      "--vars",
      Object.keys(workspace.vars).length > 0 ? JSON.stringify(workspace.vars) : undefined,
    ),
    ...(takesTargetPath ? ["--target-path", targetPath] : []),
    ...["--log-path", join(targetPath, "logs"), "--log-level-file", "none"],
    // Only the debug level says when a node starts, and what its error was.
    ...["--log-format", "json", "--log-level", "debug", "--no-quiet", "--no-use-colors"],
    // Tracking would also write .user.yml beside the profile.
    ...["--write-json", "--no-send-anonymous-usage-stats"],
  ];
}
