import type { Selection } from "../config/dbt.ts";
import type { Env } from "../lib/env.ts";

/** What one dbt works on. Paths are absolute, and placeholders are filled in. */
export interface Workspace {
  executable: string;
  projectDir: string;
  profilesDir?: string;
  profile?: string;
  /** It names the warehouse, the login and the schema. */
  target?: string;
  threads?: number;
  fullRefresh: boolean;
  vars: Record<string, unknown>;
  /** All of dbt's environment. It holds secrets, so a workspace is never stored or logged. */
  env: Env;
}

export type DbtCommand =
  | { kind: "parse" }
  | { kind: "deps" }
  | { kind: "freshness"; selection: Selection }
  /** `stateDir` holds the manifest that `state:` terms compare with. */
  | { kind: "list"; selection: Selection; stateDir?: string }
  /** `stateDir` holds a run_results.json that lists exactly the nodes to run. */
  | { kind: "build"; stateDir: string; eventTime?: { start: string; end: string } }
  | { kind: "retry"; stateDir: string }
  | { kind: "compile"; stateDir: string }
  | { kind: "docs"; compile: boolean; emptyCatalog: boolean }
  /** A subcommand and flags of the user's own. */
  | { kind: "custom"; args: string[] };

export interface DbtIo {
  /** A fresh folder for dbt's artifacts. */
  targetPath: string;
  /** Reading pauses while the returned promise is pending. */
  onLine(line: string): void | Promise<void>;
  /** Stops dbt, by SIGINT first. */
  signal: AbortSignal;
}

export interface DbtExit {
  /** Null when a signal ended it. */
  code: number | null;
  signal: string | null;
}

/** dbt in one workspace. */
export interface Dbt {
  /** Differs whenever dbt's parse cache must not be shared: a seed remembers its project's path. */
  readonly projectPath: string;
  run(command: DbtCommand, io: DbtIo): Promise<DbtExit>;
}
