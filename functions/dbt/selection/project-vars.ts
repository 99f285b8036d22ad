import type { Workspace } from "../../ports/dbt.ts";
import { projectSettings } from "../process/parse-inputs.ts";
import { isMapping } from "../profile.ts";

/** The vars of dbt_project.yml, also those under a package's name, with the command line's over them. */
export function projectVars({ projectDir, vars }: Workspace): Record<string, unknown> {
  const own = Object(projectSettings(projectDir).vars);
  return Object.assign({}, own, ...Object.values(own).filter(isMapping), vars);
}
