import { checkRoutine } from "./check.ts";
import { refuse } from "./error.ts";
import { LIMITS } from "./limits.ts";
import { parseRoutine } from "./parse.ts";
import { identifier, readYaml } from "./shapes.ts";
import type { Workflow } from "./syntax.ts";

export type { Workflow } from "./syntax.ts";

/** Stands in for a deploy: throws, naming the line and step, on anything Google or we would not run. */
export function loadWorkflow(source: string): Workflow {
  const bytes = Buffer.byteLength(source);
  if (bytes > LIMITS.sourceBytes) refuse(`the source has ${bytes} bytes, past the 128 KB limit`);
  const { root, lines } = readYaml(source);
  if (!(root instanceof Map) || !root.has("main")) refuse('a workflow needs "main"');
  const workflow: Workflow = { routines: new Map(), branches: [] };
  for (const [name, body] of root) {
    const context = { routine: name, lines, branches: workflow.branches, names: new Set<string>() };
    workflow.routines.set(identifier(name, "a subworkflow's name"), parseRoutine(body, context));
  }
  for (const [name, routine] of workflow.routines) {
    if (name === "main" && routine.params.length > 1) refuse("main takes at most one parameter");
    checkRoutine(routine, workflow.routines);
  }
  return workflow;
}
