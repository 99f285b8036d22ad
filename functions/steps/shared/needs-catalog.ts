import type { RunContext } from "../../runs/context.ts";
import { whyNoCatalog } from "../../warehouse/unserved.ts";

/** Why to skip a step that lists or changes tables. A warehouse that can't be opened is for the step to report. */
export function skipWithoutCatalog(context: RunContext): Promise<string | undefined> {
  return context.warehouse().then(whyNoCatalog, () => undefined);
}
