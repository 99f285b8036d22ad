// Removes the superseded deliveries from an AWS cost and usage report.
import { type AwsCostsConfig, NO_MARKER } from "../../config/steps/aws-costs.ts";
import { PermanentError } from "../../lib/errors.ts";
import { suggestion } from "../../lib/text.ts";
import { requirePart, type Warehouse } from "../../ports/warehouse.ts";
import { parseTableName } from "../../warehouse/sql.ts";
import { type DedupePlan, type Delivery, planDedupe } from "./deliveries.ts";

const PURPOSE = "dedupe-aws-costs";
/** At the longest settle_time, these still fit in the step's timeout. */
const MAX_PAUSES = 4;

/** Each as SQL that gives its value as text. */
export interface ReportColumns {
  payer: string;
  period: string;
  marker: string;
  usage?: string;
}

export async function findReportColumns(
  warehouse: Warehouse,
  config: AwsCostsConfig,
): Promise<ReportColumns> {
  const { castToText, quoteName, pseudoColumns } = warehouse.dialect;
  const { columns } = await requirePart(warehouse, "catalog").describeTable(
    parseTableName(config.table, { database: warehouse.database, schema: "" }),
  );
  const names = columns.map(({ name }) => name);
  // bill/PayerAccountId, bill_PayerAccountId and bill_payer_account_id are all AWS's spellings.
  const letters = (name: string): string => name.toLowerCase().replace(/[^a-z]/g, "");
  const find = (given: string | undefined, usual = ""): string | undefined => {
    if (given && pseudoColumns.includes(given.toUpperCase())) return castToText(given);
    const found = names.find((name) =>
      given ? name.toLowerCase() === given.toLowerCase() : letters(name) === letters(usual),
    );
    return found && castToText(quoteName(found));
  };
  const need = (key: `${"payer" | "period" | "delivery" | "usage"}_column`, usual = ""): string => {
    const found = find(config[key], usual);
    if (found) return found;
    const wanted = config[key] ?? usual;
    const advice = key === "delivery_column" ? ` Nothing was removed. ${NO_MARKER}` : "";
    throw new PermanentError(
      `aws_costs.${key}: ${config.table} has no column ${wanted}.${suggestion(wanted, names, 4)}${advice}`,
    );
  };
  return {
    marker: need("delivery_column"),
    payer: need("payer_column", "bill_payer_account_id"),
    period: need("period_column", "bill_billing_period_start_date"),
    usage: config.usage_column ? need("usage_column") : find(undefined, "line_item_usage_start_date"),
  };
}

export interface Dedupe extends DedupePlan {
  /** One DELETE, so that a reader sees every old delivery or none. Returns the rows removed. */
  apply(): Promise<number>;
}

async function countDeliveries(
  warehouse: Warehouse,
  table: string,
  columns: ReportColumns,
): Promise<Delivery[]> {
  const { payer, period, marker, usage } = columns;
  const day = usage && `CASE WHEN ${usage} LIKE '2___-__-__%' THEN SUBSTR(${usage}, 1, 10) END`;
  const days = day ? `, MIN(${day}) AS first_day, MAX(${day}) AS last_day` : "";
  const rows = await warehouse.query({
    sql: `SELECT ${payer} AS payer, ${period} AS period, ${marker} AS marker, COUNT(*) AS row_count${days}
      FROM ${table} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3`,
    purpose: PURPOSE,
  });
  return rows.map(
    ({ row_count, first_day, last_day, ...keys }) =>
      ({ ...keys, rows: row_count, firstDay: first_day, lastDay: last_day }) as Delivery,
  );
}

/** Counts again after each `pause`, until the rows stand still. Without a pause, it counts once. */
export async function prepareDedupe(
  warehouse: Warehouse,
  config: AwsCostsConfig,
  pause?: () => Promise<void>,
): Promise<Dedupe> {
  const columns = await findReportColumns(warehouse, config);
  const { payer, period, marker } = columns;
  const table = warehouse.table(config.table);
  let deliveries = await countDeliveries(warehouse, table, columns);
  let plan = planDedupe(deliveries, config);
  for (let pauses = 0; pause && pauses < MAX_PAUSES; pauses++) {
    if (plan.remove.length + plan.loading === 0) break;
    await pause();
    const before = deliveries;
    deliveries = await countDeliveries(warehouse, table, columns);
    plan = planDedupe(deliveries, config, before);
    if (plan.loading === 0) break;
  }

  // It names the deliveries that were seen, so one that lands in the meantime is untouched.
  const markersByPeriod = new Map<string, string[]>();
  const literal = (value: string | null): string => warehouse.dialect.quoteText(value ?? "");
  for (const delivery of plan.remove) {
    const inPeriod = `${payer} = ${literal(delivery.payer)} AND ${period} = ${literal(delivery.period)}`;
    markersByPeriod.set(inPeriod, [...(markersByPeriod.get(inPeriod) ?? []), literal(delivery.marker)]);
  }
  const conditions = [...markersByPeriod].map(
    ([inPeriod, markers]) => `(${inPeriod} AND ${marker} IN (${markers.join(", ")}))`,
  );
  const sql = `DELETE FROM ${table} WHERE ${conditions.join(" OR ")}`;
  return {
    ...plan,
    apply: async () =>
      conditions.length > 0 ? requirePart(warehouse, "catalog").change({ sql, purpose: PURPOSE }) : 0,
  };
}
