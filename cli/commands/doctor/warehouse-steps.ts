// The set-up of the steps that work on the warehouse. Monitoring's selector is checked along with the plan.

import { prepareDedupe } from "../../../functions/features/aws-costs/dedupe.ts";
import { findSchemas } from "../../../functions/features/cleanup/survey.ts";
import { count, listSome } from "../../../functions/lib/text.ts";
import {
  requirePart,
  type SchemaRef,
  type Warehouse,
  WarehouseError,
} from "../../../functions/ports/warehouse.ts";
import { matchesPattern } from "../../../functions/warehouse/patterns.ts";
import { whyNoCatalog } from "../../../functions/warehouse/unserved.ts";
import type { Check, Verdict } from "./check.ts";
import { warehouseCheck } from "./dbt.ts";

const needs = [warehouseCheck.name];

const dropsOrReports = (drop: boolean): string => (drop ? "drops" : "only reports");

/** Before the first run, what a step works on may not exist yet. */
function unlessNotThereYet(error: unknown): Verdict {
  if (error instanceof WarehouseError && error.fault !== "other")
    return { status: "warning", detail: error.message };
  throw error;
}

function skippedOn(warehouse: Warehouse): Verdict | undefined {
  const reason = whyNoCatalog(warehouse);
  if (!reason) return undefined;
  return { status: "warning", detail: `runs skip it: ${reason}`, fix: "Take it out of sunup.yml." };
}

/** A clean-up keeps everything unless it can list the views and the recent reads. */
async function readersVerdict(
  warehouse: Warehouse,
  schemas: SchemaRef[],
  nowMs: number,
): Promise<Verdict | undefined> {
  const catalog = requirePart(warehouse, "catalog");
  try {
    await catalog.listDefinitions([
      ...new Set([warehouse.database, ...schemas.map(({ database }) => database)]),
    ]);
    for (const schema of schemas) await catalog.readSince?.(schema, { byDbtMs: nowMs, byOthersMs: nowMs });
    return undefined;
  } catch (error) {
    if (!(error instanceof WarehouseError)) throw error;
    return {
      status: "warning",
      detail: `nothing can be dropped, as views or recent reads can't be listed. ${error.message}`,
      fix: "Grant roles/bigquery.metadataViewer and roles/bigquery.resourceViewer on the project.",
    };
  }
}

const transfers: Check = {
  name: "transfers",
  needs,
  fix: "Check the transfer's resource name, and that this account has bigquery.transfers.get.",
  async run({ project: { config }, platform }) {
    const details: string[] = [];
    for (const { name, transfer } of [...config.gates, ...config.late_sources]) {
      if (!transfer) continue;
      const runs = await requirePart(await platform.warehouse(config), "transfers").runs(transfer);
      details.push(`${name} has ${count(runs.length, "run")}`);
    }
    return details.length > 0 ? { status: "ok", detail: details.join(", ") } : undefined;
  },
};

const awsCosts: Check = {
  name: "AWS costs",
  needs,
  fix: "Check aws_costs in sunup.yml against the table's columns.",
  async run({ project: { config }, platform }) {
    if (!config.aws_costs) return undefined;
    const warehouse = await platform.warehouse(config);
    const skipped = skippedOn(warehouse);
    if (skipped) return skipped;
    const detail = `${config.aws_costs.table} has a payer, a period and a delivery marker`;
    return prepareDedupe(warehouse, config.aws_costs).then(({ doubled }): Verdict => {
      if (doubled.length === 0) return { status: "ok", detail };
      return {
        status: "warning",
        detail: listSome(doubled, 3),
        fix: "Until that is settled, runs hold the models below the report.",
      };
    }, unlessNotThereYet);
  },
};

const costs: Check = {
  name: "cost checks",
  needs,
  fix: "Check the target's location, or set costs.enabled to false.",
  async run({ project: { config }, platform }) {
    if (!config.costs.enabled) return undefined;
    const toMs = platform.clock.nowMs();
    try {
      const { billing } = await platform.warehouse(config);
      const jobs = await billing?.jobs({ fromMs: toMs - 60_000, toMs, dbtInvocationIds: [] });
      if (jobs) return { status: "ok", detail: "the JOBS view can be read" };
    } catch (error) {
      if (!(error instanceof WarehouseError)) throw error;
      return { status: "warning", detail: error.message, fix: "Grant roles/bigquery.resourceViewer." };
    }
    if (config.costs.budget === undefined)
      return { status: "ok", detail: "they report time, as queries aren't billed" };
    return {
      status: "warning",
      detail: "costs.budget is in dollars, and queries aren't billed here",
      fix: "Use costs.time_budget.",
    };
  },
};

const orphans: Check = {
  name: "orphaned tables",
  needs,
  fix: "Check cleanup.orphans.schemas, and that this account may list them.",
  async run({ project: { config }, platform }) {
    const settings = config.cleanup?.orphans;
    if (!settings) return undefined;
    const warehouse = await platform.warehouse(config);
    const skipped = skippedOn(warehouse);
    if (skipped) return skipped;
    try {
      const { found, absent } = await findSchemas(warehouse, settings.schemas);
      for (const schema of found) await requirePart(warehouse, "catalog").listContents(schema);
      if (absent.length > 0) return { status: "warning", detail: absent.join(" ") };
      const others = settings.only_former_models ? "" : ", also tables that dbt never built";
      const detail = `${dropsOrReports(settings.drop)} in ${listSome(settings.schemas)}${others}`;
      return (await readersVerdict(warehouse, found, platform.clock.nowMs())) ?? { status: "ok", detail };
    } catch (error) {
      return unlessNotThereYet(error);
    }
  },
};

const staleSchemas: Check = {
  name: "stale schemas",
  needs,
  fix: "Check cleanup.stale_schemas.database, and that this account may list its schemas.",
  async run({ project: { config }, platform }) {
    const settings = config.cleanup?.stale_schemas;
    if (!settings) return undefined;
    const warehouse = await platform.warehouse(config);
    const skipped = skippedOn(warehouse);
    if (skipped) return skipped;
    const catalog = requirePart(warehouse, "catalog");
    const database = settings.database ?? warehouse.database;
    return catalog.listSchemas(database).then(async (all): Promise<Verdict> => {
      const matched = all.filter((schema) =>
        settings.match.some((pattern) =>
          matchesPattern(pattern, schema, warehouse.dialect.caseSensitiveSchemas),
        ),
      );
      const sample = matched.slice(0, 1).map((schema) => ({ database, schema }));
      return (
        (await readersVerdict(warehouse, sample, platform.clock.nowMs())) ?? {
          status: "ok",
          detail: `${dropsOrReports(settings.drop)}; match covers ${listSome(matched) || "no schema now"}`,
        }
      );
    }, unlessNotThereYet);
  },
};

export const WAREHOUSE_STEP_CHECKS: readonly Check[] = [transfers, awsCosts, costs, orphans, staleSchemas];
