// The adapters that need only dbt's profile, and so work alike on a laptop and in the job.
import type { Profile } from "../dbt/profile.ts";
import type { Workspace } from "../ports/dbt.ts";
import type { Warehouse } from "../ports/warehouse.ts";
import { DbtShowWarehouse } from "./dbt-show/warehouse.ts";
import { postgresSettings } from "./postgres/settings.ts";
import { PostgresWarehouse } from "./postgres/warehouse.ts";

export function warehouseFromProfile(profile: Profile, workspace: Workspace): Warehouse {
  if (profile.type !== "postgres") return new DbtShowWarehouse(profile, workspace);
  return new PostgresWarehouse(postgresSettings(profile, workspace.env, workspace.projectDir));
}
