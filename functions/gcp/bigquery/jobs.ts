// What BigQuery knows about queries: which of dbt's are running, and what the finished ones cost.
import { isoTime } from "../../ports/clock.ts";
import { type BillingQuery, type RunningQuery, WarehouseError } from "../../ports/warehouse.ts";
import { asLabel } from "../../warehouse/sql.ts";
import { type BigQueryApi, statusOf } from "./api.ts";

interface ListedJob {
  jobReference: { jobId: string; location?: string };
  state?: string;
  status?: { state?: string };
  user_email?: string;
  configuration?: { labels?: Record<string, string> };
}

/** A script may run for a day, and a query may queue for as long. */
const OLDEST_UNFINISHED_MS = 48 * 3_600_000;

async function unfinishedJobs(api: BigQueryApi, allUsers: boolean): Promise<ListedJob[]> {
  const lists: ListedJob[][] = [];
  // Pending first, so that a job which starts in between is in the second list.
  for (const stateFilter of ["pending", "running"]) {
    const minCreationTime = Date.now() - OLDEST_UNFINISHED_MS;
    const qs = { allUsers, stateFilter, minCreationTime, projection: "full", maxResults: 1000 };
    lists.push(await api.list<ListedJob>({ uri: "/jobs", qs }, "jobs"));
  }
  const byId = new Map(lists.flat().map((job) => [job.jobReference.jobId, job]));
  return [...byId.values()].filter((job) => (job.state ?? job.status?.state) !== "DONE");
}

export async function runningDbtQueries(api: BigQueryApi): Promise<RunningQuery[]> {
  const jobs = await unfinishedJobs(api, true);
  if (jobs.some((job) => !job.configuration || !job.user_email)) {
    throw new WarehouseError(
      "other",
      "BigQuery hides other people's running queries from this account. Grant it roles/bigquery.resourceViewer.",
    );
  }
  return jobs.flatMap(({ jobReference, user_email, configuration }) => {
    const dbtInvocationId = configuration?.labels?.dbt_invocation_id;
    if (!dbtInvocationId) return [];
    return { dbtInvocationId, description: `${user_email} is running the dbt query ${jobReference.jobId}` };
  });
}

export async function cancelDbtQueries(api: BigQueryApi, dbtInvocationId: string): Promise<number> {
  // An account that may not list everyone's jobs can still have started these itself.
  const jobs = await unfinishedJobs(api, true).catch((error: unknown) => {
    if (statusOf(error) !== 403) throw error;
    return unfinishedJobs(api, false);
  });
  const label = asLabel(dbtInvocationId);
  const orphans = jobs.filter((job) => job.configuration?.labels?.dbt_invocation_id === label);
  const outcomes = await Promise.allSettled(
    orphans.map(({ jobReference: { jobId, location } }) =>
      api.request({ method: "POST", uri: `/jobs/${jobId}/cancel`, qs: location ? { location } : {} }),
    ),
  );
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  return orphans.length;
}

export function billedJobsSql(jobsView: string, { fromMs, toMs, dbtInvocationIds }: BillingQuery): string {
  const label = (key: string): string =>
    `(SELECT MAX(l.value) FROM UNNEST(labels) AS l WHERE l.key = '${key}')`;
  const ids = dbtInvocationIds.map((id) => `'${asLabel(id)}'`).join(", ");
  // A script's row holds its statements' total and dbt's labels, so the statements' own rows are left out.
  return `
    SELECT user_email, of_invocations, IF(of_invocations, node_id, NULL) AS node, COUNT(*) AS jobs,
      IFNULL(SUM(total_bytes_billed), 0) AS bytes_billed, IFNULL(SUM(total_slot_ms), 0) AS slot_ms
    FROM (
      SELECT user_email, total_bytes_billed, total_slot_ms,
        ${ids ? `IFNULL(${label("dbt_invocation_id")} IN (${ids}), FALSE)` : "FALSE"} AS of_invocations,
        COALESCE(NULLIF(REGEXP_EXTRACT(query, r'"node_id": "([^"]+)"'), ''), ${label("node_id")}) AS node_id
      FROM ${jobsView}
      WHERE creation_time >= TIMESTAMP '${isoTime(fromMs)}' AND creation_time <= TIMESTAMP '${isoTime(toMs)}'
        AND job_type = 'QUERY' AND state = 'DONE' AND parent_job_id IS NULL
    )
    GROUP BY 1, 2, 3`;
}
