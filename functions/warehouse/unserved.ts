// What sunup.yml asks for that this warehouse can't do.
import type { Config } from "../config/schema.ts";
import type { Warehouse } from "../ports/warehouse.ts";

const CATALOG_STEPS = {
  "dedupe-aws-costs": (config: Config): unknown => config.aws_costs,
  "orphaned-tables": (config: Config): unknown => config.cleanup?.orphans,
  "stale-schemas": (config: Config): unknown => config.cleanup?.stale_schemas,
};

/** Why a step that lists or changes tables can't run, if so. */
export function whyNoCatalog({ catalog, inJob, dialect }: Warehouse): string | undefined {
  if (catalog || inJob?.hasCatalog) return undefined;
  return `sunup reaches this ${dialect.title} target only through dbt, and can't list or change its tables`;
}

/** One sentence for each step that will be skipped, and each check that will fail. */
export function unservedWork(config: Config, warehouse: Warehouse): string[] {
  const reason = whyNoCatalog(warehouse);
  const steps = Object.entries(CATALOG_STEPS).filter(([, settingsOf]) => reason && settingsOf(config));
  const waits = [...config.gates, ...config.late_sources].filter(
    ({ transfer }) => transfer && !warehouse.transfers,
  );
  return [
    ...steps.map(([step]) => `${step} is skipped: ${reason}.`),
    ...waits.map(({ name }) => `${name} can't be checked: a transfer check needs BigQuery.`),
  ];
}
