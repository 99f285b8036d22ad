import { type TransferRun, WarehouseError } from "../../ports/warehouse.ts";
import { type BigQueryApi, unlessMissing } from "./api.ts";

type ListedRun = Omit<TransferRun, "state" | "error"> & {
  state?: string;
  errorStatus?: { message?: string };
};

/** The API has no date filter and promises no order, so every page is read. */
export async function transferRuns(api: BigQueryApi, transferConfig: string): Promise<TransferRun[]> {
  const { apiEndpoint } = await api.client();
  // Only an emulator speaks plain HTTP, and a rehearsal on one must not reach Google.
  const host = apiEndpoint.startsWith("http://")
    ? apiEndpoint
    : "https://bigquerydatatransfer.googleapis.com";
  const request = {
    service: "BigQuery Data Transfer",
    uri: `${host}/v1/${transferConfig}/runs`,
    qs: { runAttempt: "LATEST", pageSize: 1000 },
  };
  const runs = await api.list<ListedRun>(request, "transferRuns").catch(unlessMissing);
  // Unlike a table, a transfer that isn't there will not turn up by waiting.
  if (!runs) throw new WarehouseError("other", `BigQuery Data Transfer: there is no ${transferConfig}.`);
  return runs.map(({ name, state = "UNKNOWN", runTime, updateTime, errorStatus }) => ({
    name,
    state,
    runTime,
    updateTime,
    error: errorStatus?.message,
  }));
}
