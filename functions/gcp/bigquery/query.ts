// Runs one statement as a BigQuery job, and reads its rows as plain values.

import { randomUUID } from "node:crypto";
import type { Job, QueryResultsOptions } from "@google-cloud/bigquery";
import { formatDuration } from "../../lib/text.ts";
import type { ScratchSettings } from "../../ports/sandbox.ts";
import { type Query, type Row, WarehouseError } from "../../ports/warehouse.ts";
import { BIGQUERY } from "../../warehouse/dialects.ts";
import { asLabel, bindRunDate, MAX_ROWS, timeLimitMs, tooManyRows } from "../../warehouse/sql.ts";
import { type BigQueryApi, classify, requireWhole, statusOf } from "./api.ts";

export interface QuerySettings {
  /** Where the datasets are, such as `US` or `europe-west1`. BigQuery infers it from the tables when absent. */
  location?: string;
  maxBytesPerPoll: number;
  /** Caps the bytes of all queries together. */
  budget?: ScratchSettings["budget"];
}

interface Field {
  name?: string;
  type?: string;
  fields?: Field[];
}

export interface JobResource {
  jobReference?: { location?: string };
  status?: { errorResult?: { reason?: string; message?: string } };
  statistics?: { query?: { numDmlAffectedRows?: string; totalBytesBilled?: string } };
}

export async function runQuery(
  api: BigQueryApi,
  settings: Partial<QuerySettings>,
  query: Query,
): Promise<{ rows: Row[]; job: Job }> {
  const limitMs = timeLimitMs(query);
  const deadlineMs = Date.now() + limitMs;
  const budget = query.budget ?? settings.budget;
  const job = await startJob(api, { ...settings, budget }, query);

  const rows: Row[] = [];
  let next: QueryResultsOptions | null | undefined = {};
  while (next) {
    if (Date.now() > deadlineMs) {
      await api.call(() => job.cancel()).catch(() => {});
      throw new WarehouseError("other", `BigQuery: stopped the query after ${formatDuration(limitMs)}.`);
    }
    const options: QueryResultsOptions = {
      ...next,
      autoPaginate: false,
      ...(query.exact && { wrapIntegers: true }),
    };
    next = await api.call(async () => {
      const [page, following, response] = await job.getQueryResults(options);
      requireWhole(response);
      if (Number(response?.totalRows) > MAX_ROWS) throw tooManyRows();
      for (const row of page) rows.push(query.exact ? row : plainRow(row, response?.schema?.fields ?? []));
      return following;
    });
  }
  if (budget) {
    const request = { uri: `/jobs/${job.id}`, qs: job.location ? { location: job.location } : {} };
    const { statistics } = await api.request<JobResource>(request);
    budget.spend(Number(statistics?.query?.totalBytesBilled ?? 0));
  }
  return { rows, job };
}

/** Not `createQueryJob`: an answer that isn't JSON makes it throw where nobody can catch, ending the process. */
async function startJob(api: BigQueryApi, settings: Partial<QuerySettings>, query: Query): Promise<Job> {
  const { sql, runDate, purpose } = bindRunDate(query, BIGQUERY);
  const client = await api.client();
  const jobReference = { projectId: client.projectId, jobId: randomUUID(), location: settings.location };
  const configuration = {
    labels: { app: "sunup", sunup_purpose: asLabel(purpose) },
    // BigQuery enforces this one itself, so it holds even if this process dies.
    jobTimeoutMs: String(timeLimitMs(query)),
    query: {
      query: sql,
      useLegacySql: false,
      ...(purpose === "poll" && { maximumBytesBilled: settings.maxBytesPerPoll?.toString() }),
      ...(settings.budget && { maximumBytesBilled: String(settings.budget.left()) }),
      ...(runDate && {
        parameterMode: "NAMED",
        queryParameters: [
          { name: "run_date", parameterType: { type: "DATE" }, parameterValue: { value: runDate } },
        ],
      }),
    },
  };
  const started = await api
    .request<JobResource>({ method: "POST", uri: "/jobs", json: { jobReference, configuration } })
    .catch((error: unknown): JobResource => {
      // The client repeated a request that had got through, and the id kept the job from running twice.
      if (statusOf(error) === 409) return { jobReference };
      throw error;
    });
  const failure = started.status?.errorResult;
  if (failure) throw classify(Object.assign(new Error(failure.message), { errors: [failure] }));
  return client.job(jobReference.jobId, { location: started.jobReference?.location });
}

function plainRow(row: Row, fields: Field[]): Row {
  return Object.fromEntries(fields.map((field) => [field.name, plainValue(row[field.name ?? ""], field)]));
}

function plainValue(value: unknown, field: Field): unknown {
  if (value === null || value === undefined) return null;
  if (Array.isArray(value)) return value.map((item) => plainValue(item, field));
  const wrapped = (value as { value: string }).value;
  switch (field.type) {
    case "RECORD":
      return plainRow(value as Row, field.fields ?? []);
    case "NUMERIC":
    case "BIGNUMERIC":
      return Number(String(value));
    case "TIMESTAMP":
      return new Date(wrapped).toISOString();
    // Taken as UTC, like a DuckDB TIMESTAMP. Without an offset, readers would take it as local time.
    case "DATETIME":
      return new Date(`${wrapped.replace(" ", "T")}Z`).toISOString();
    case "DATE":
    case "TIME":
      return wrapped;
    default:
      return value;
  }
}
