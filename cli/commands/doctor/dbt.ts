import { NIGHTLY } from "../../../functions/config/jobs.ts";
import { countedNodes } from "../../../functions/dbt/plan.ts";
import { dbtExecutable } from "../../../functions/dbt/workspace.ts";
import { count } from "../../../functions/lib/text.ts";
import { WarehouseError } from "../../../functions/ports/warehouse.ts";
import { type ParsedProject, parseProject } from "../../local/parse-project.ts";
import { requireDbt, timeAt } from "../../local/project.ts";
import type { Check, DoctorContext } from "./check.ts";

export const dbtCheck: Check = {
  name: "dbt and its profile",
  fix: "Check dbt.executable, dbt.profiles_dir and dbt.target in sunup.yml.",
  async run({ project, platform: { env, clock } }) {
    const { name, target, type } = await requireDbt(project, env, clock.nowMs());
    return {
      status: "ok",
      detail: `${dbtExecutable(project.config.dbt, project.configDir, env)}, on ${name}.${target} (${type})`,
    };
  },
};

const parses = new WeakMap<DoctorContext, Promise<ParsedProject>>();

/** Several checks need it, and dbt is started once. */
export function parsedProject(subject: DoctorContext): Promise<ParsedProject> {
  const { platform, project } = subject;
  const parsed =
    parses.get(subject) ?? parseProject(platform, project.config, NIGHTLY, timeAt(platform.clock.nowMs()));
  parses.set(subject, parsed);
  return parsed;
}

export const projectCheck: Check = {
  name: "dbt project",
  needs: [dbtCheck.name],
  fix: "Run `dbt parse` in the project's folder to see dbt's whole message.",
  async run(subject) {
    const { plan } = await parsedProject(subject);
    return {
      status: "ok",
      detail: `parses, and the nightly job has ${count(countedNodes(plan).length, "node")}`,
    };
  },
};

export const warehouseCheck: Check = {
  name: "warehouse",
  needs: [dbtCheck.name],
  fix: "Check the target's credentials with `dbt debug`. For `method: oauth`, run `gcloud auth application-default login`.",
  async run({ project, platform }) {
    const warehouse = await platform.warehouse(project.config);
    try {
      await warehouse.query({ sql: "select 1 as answer", purpose: "doctor" });
      return {
        status: "ok",
        detail: `${warehouse.database} answers${warehouse.inJob ? " through dbt show" : ""}`,
      };
    } catch (error) {
      if (!(error instanceof WarehouseError) || !warehouse.isLocalFile || error.fault === "other")
        throw error;
      const fix =
        error.fault === "busy" ? "Close the program that has it open." : "The first `sunup run` creates it.";
      return { status: "warning", detail: error.message, fix };
    }
  },
};
