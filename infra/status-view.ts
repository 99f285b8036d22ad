// The view that answers "when will the data be ready?" in the warehouse, from the events alone.
import { EVENTS_TABLE } from "../functions/gcp/environment.ts";
import type { ViewDefinition } from "./tables.ts";

export const STATUS_VIEW = "pipeline_status";

/** Bounds what each look at the view scans. */
const DAYS_READ = 400;

/** The estimate is refreshed only every so often, and must not be shown in the past meanwhile. */
const estimated = (field: string): string =>
  `IF(is_open, GREATEST(TIMESTAMP(JSON_VALUE(estimate, '$.${field}')), CURRENT_TIMESTAMP()), NULL) AS ${field}`;

const IS_READY = "(runs.status IN ('succeeded', 'degraded') AND endings.data_ready_at IS NOT NULL)";

// Only the latest event of each kind is read, so duplicates do no harm. Events of release 0.1.0 have neither
// `caveat_count` nor `ready_at`, and count as ready when they left nothing unbuilt.
const query = (events: string): string => `
WITH events AS (
  SELECT * FROM \`${events}\`
  WHERE run_date >= DATE_SUB(CURRENT_DATE(), INTERVAL ${DAYS_READ} DAY)
    AND type IN ('run.started', 'run.changed', 'run.finished', 'estimate.changed')
),
runs AS (
  SELECT job, run_date, scheduled_at, status, occurred_at, status IN ('running', 'waiting') AS is_open
  FROM events WHERE type != 'estimate.changed'
  QUALIFY ROW_NUMBER() OVER (PARTITION BY job ORDER BY scheduled_at DESC, sequence DESC) = 1
),
estimates AS (
  SELECT job, scheduled_at, occurred_at AS estimated_at, metadata AS estimate
  FROM events WHERE type = 'estimate.changed'
  QUALIFY ROW_NUMBER() OVER (PARTITION BY job, scheduled_at ORDER BY sequence DESC, occurred_at DESC) = 1
),
endings AS (
  SELECT job, run_date, scheduled_at, JSON_VALUE(metadata, '$.detail') AS headline,
    CASE
      WHEN JSON_VALUE(metadata, '$.caveat_count') IS NOT NULL THEN TIMESTAMP(JSON_VALUE(metadata, '$.ready_at'))
      WHEN status IN ('succeeded', 'degraded') AND JSON_VALUE(metadata, '$.nodes.unbuilt') = '0' THEN occurred_at
    END AS data_ready_at
  FROM events
  WHERE (type != 'estimate.changed' AND JSON_VALUE(metadata, '$.caveat_count') IS NOT NULL)
    OR (type = 'run.finished' AND JSON_VALUE(metadata, '$.rerun') IS NULL)
  QUALIFY ROW_NUMBER() OVER (PARTITION BY job, scheduled_at ORDER BY sequence DESC) = 1
),
built AS (
  SELECT job, run_date AS data_date, data_ready_at
  FROM endings WHERE data_ready_at IS NOT NULL
  QUALIFY ROW_NUMBER() OVER (PARTITION BY job ORDER BY scheduled_at DESC) = 1
)
SELECT
  runs.job,
  runs.run_date,
  runs.status AS state,
  ${IS_READY} AS is_ready,
  IF(is_open, NULL, endings.headline) AS headline,
  IF(is_open, NULLIF(ARRAY_TO_STRING(JSON_VALUE_ARRAY(estimate, '$.waits_for'), ', '), ''), NULL) AS waiting_for,
  IF(${IS_READY}, 100, IFNULL(CAST(JSON_VALUE(estimate, '$.percent_done') AS INT64), 0))
    AS percent_done,
  ${estimated("ready_at")},
  ${estimated("earliest")},
  ${estimated("latest")},
  is_open AND JSON_VALUE(estimate, '$.later_than_ever[0]') IS NOT NULL AS later_than_ever,
  TIMESTAMP(JSON_VALUE(estimate, '$.ready_by')) AS ready_by,
  data_date,
  built.data_ready_at,
  GREATEST(runs.occurred_at, IFNULL(estimated_at, runs.occurred_at)) AS updated_at
FROM runs
LEFT JOIN estimates ON estimates.job = runs.job AND estimates.scheduled_at = runs.scheduled_at
LEFT JOIN endings ON endings.job = runs.job AND endings.scheduled_at = runs.scheduled_at
LEFT JOIN built ON built.job = runs.job`;

export function statusView(project: string, dataset: string): ViewDefinition {
  return {
    name: STATUS_VIEW,
    description:
      "Each job's latest run: its state, what it waits for, when it will be ready, and the data's date.",
    view: { query: query(`${project}.${dataset}.${EVENTS_TABLE}`).trim(), useLegacySql: false },
  };
}
