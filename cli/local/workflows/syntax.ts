import type { Expression } from "./expression.ts";

export interface Workflow {
  routines: Map<string, Routine>;
  /** Every step (`main.poll`), switch case (`main.poll:case1`) and except block (`main.poll:except`). */
  branches: string[];
}

export interface Routine {
  params: { name: string; fallback?: Expression }[];
  steps: WorkflowStep[];
}

/** A named step, or the nameless body of a switch case or a try block. */
export interface WorkflowStep {
  name?: string;
  /** Set when the step is one of `Workflow.branches`. */
  id?: string;
  /** Where it is, for messages. */
  place: string;
  action?: Action;
  next?: string;
}

export interface Assignment {
  name: string;
  path: Expression[];
  value: Expression;
}

export interface Retry {
  /** A subworkflow's name, or `http.default_retry_predicate`. */
  predicate: string;
  maxRetries: Expression;
  initialDelay: Expression;
  maxDelay: Expression;
  multiplier: Expression;
}

export type Action =
  | { kind: "assign"; assignments: Assignment[] }
  | { kind: "call"; callee: string; args: Map<string, Expression>; result?: string }
  | { kind: "switch"; cases: { condition: Expression; body: WorkflowStep }[] }
  | {
      kind: "for";
      value: string;
      index?: string;
      over: "in" | "range";
      source: Expression;
      steps: WorkflowStep[];
    }
  | { kind: "steps"; steps: WorkflowStep[] }
  | {
      kind: "try";
      body: WorkflowStep;
      retry?: Retry;
      except?: { id: string; as?: string; steps: WorkflowStep[] };
    }
  | { kind: "parallel"; shared: string[]; branches: { name: string; steps: WorkflowStep[] }[] }
  | { kind: "raise" | "return"; value: Expression };

export type ActionOf<Kind extends Action["kind"]> = Action & { kind: Kind };

export const DEFAULT_PREDICATE = "http.default_retry_predicate";
