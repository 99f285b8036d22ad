import { readFileSync } from "node:fs";
import { packageFile } from "./package-files.ts";
import { execute, type Host } from "./workflows/execute.ts";
import { loadWorkflow } from "./workflows/load.ts";

let workflow: ReturnType<typeof loadWorkflow> | undefined;

export function mainWorkflow(): ReturnType<typeof loadWorkflow> {
  workflow ??= loadWorkflow(readFileSync(packageFile("workflow.yaml"), "utf8"));
  return workflow;
}

export function runMainWorkflow(argument: unknown, host: Host): ReturnType<typeof execute> {
  return execute(mainWorkflow(), argument, host);
}
