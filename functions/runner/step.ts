// What a step is, and what it is given.

import type { DbtSession, SessionOptions } from "../dbt/process/session.ts";
import type { Platform } from "../ports/platform.ts";
import type { RunContext } from "../runs/context.ts";
import type { StepResult } from "../runs/record.ts";
import type { Effects } from "./effects.ts";

export type { StepResult };

export interface StepContext extends RunContext, Effects {
  name: string;
  /** Names this piece of work within the run. A job's logs and artifacts are kept under it. */
  key: string;
  /** Aborts at a function's timeout, or when a job is told to stop. */
  signal: AbortSignal;
  withDbt<T>(work: (dbt: DbtSession) => Promise<T>, overrides?: Partial<SessionOptions>): Promise<T>;
}

export interface Step {
  /** Why there is nothing to do, if so. For a job it is asked by `prepare`, which has no integration's secrets. */
  skip?(context: RunContext): string | undefined | Promise<string | undefined>;
  /** A throw fails the step, and is retried unless it is a PermanentError or UsageError. A returned failure is final. */
  run(context: StepContext): Promise<StepResult>;
}

/**
 * The service account that it runs as. All may use the store and publish events. `control` also reads the
 * warehouse and stops executions, `warehouse` changes tables, and `integrations` holds the other services' keys.
 */
export type Account = "control" | "warehouse" | "integrations" | "dbt";

interface DeployedStep {
  name: string;
  runtime: "function" | "job";
  account: Account;
  /** For a job, this is added to `dbt.timeout`. */
  timeoutSeconds: number;
}

/** Tells the workflow how things stand. Calling it twice is harmless, so it takes no claim. */
export interface ControlSpec extends DeployedStep {
  kind: "control";
  load(): Promise<{ answer(platform: Platform, body: unknown): Promise<object> }>;
}

/** Claims its work, does it, and leaves a row in the summary. */
export interface WorkSpec extends DeployedStep {
  kind: "work";
  /** When a success must be earned again: on each call, on each new plan, after each later build, or never. */
  again: "always" | "per-plan" | "per-build" | "never";
  /**
   * Whether its failure fails the run, which any other step's only degrades. The build blocks only
   * `when-cut-short`: the ledger decides what follows from the failed nodes that it reports.
   */
  blocking?: boolean | "when-cut-short";
  /** It is never tried a second time without a person asking. */
  unrepeatable?: boolean;
  /** It holds the dbt lock while it runs. */
  usesDbt?: boolean;
  /** It needs the warehouse or another service, so a simulation doesn't call it. */
  external?: boolean;
  /** An additional job runs it only if its `steps` list it. */
  optional?: boolean;
  load(): Promise<{ step: Step }>;
}

export type StepSpec = ControlSpec | WorkSpec;
