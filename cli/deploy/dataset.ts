// sunup's dataset and tables, through BigQuery's API with gcloud's credentials.
import ky, { HTTPError, type KyInstance } from "ky";
import { type CloudEnvironment, emulatorOf, resourceNames } from "../../functions/gcp/environment.ts";
import type { Dataset } from "../../infra/resource.ts";
import { type Gcloud, retryTransient } from "./gcloud.ts";

interface LiveDataset {
  etag?: string;
  access?: { role?: string; userByEmail?: string }[];
}

async function openApi(gcloud: Gcloud, cloud: CloudEnvironment): Promise<KyInstance> {
  const emulator = emulatorOf("bigquery", cloud.endpoints);
  const token = emulator ? undefined : (await gcloud(["auth", "print-access-token"])).trim();
  return ky.create({
    prefixUrl: `${emulator ?? "https://bigquery.googleapis.com"}/bigquery/v2/projects/${cloud.project}`,
    headers: token ? { authorization: `Bearer ${token}` } : {},
    timeout: 60_000,
    retry: { limit: 3, methods: ["get", "patch"] },
    hooks: {
      beforeError: [
        async (error) => {
          error.message = `BigQuery answered ${error.response.status} to ${error.request.url}: ${await error.response.text()}`;
          return error;
        },
      ],
    },
  });
}

async function find<T>(api: KyInstance, path: string): Promise<T | undefined> {
  try {
    return await api.get(path).json<T>();
  } catch (error) {
    if (error instanceof HTTPError && error.response.status === 404) return undefined;
    throw error;
  }
}

/** Only adds: access that others were given stays, and BigQuery refuses a schema that would lose a column. */
export async function applyDataset(
  gcloud: Gcloud,
  cloud: CloudEnvironment,
  { location, access, tables }: Dataset,
): Promise<void> {
  const api = await openApi(gcloud, cloud);
  const reference = { projectId: cloud.project, datasetId: resourceNames(cloud).dataset };
  const path = `datasets/${reference.datasetId}`;
  const live =
    (await find<LiveDataset>(api, path)) ??
    (await api.post("datasets", { json: { datasetReference: reference, location } }).json<LiveDataset>());
  const granted = live.access ?? [];
  const missing = access.filter(
    (wanted) =>
      !granted.some(({ role, userByEmail }) => role === wanted.role && userByEmail === wanted.userByEmail),
  );
  if (missing.length > 0) {
    const json = { access: [...granted, ...missing] };
    // On a first deploy the accounts are seconds old, and BigQuery may not know them yet.
    await retryTransient(() => api.patch(path, { json, headers: { "if-match": live.etag } }));
  }

  for (const { name: tableId, ...table } of tables) {
    if (await find(api, `${path}/tables/${tableId}`))
      await api.patch(`${path}/tables/${tableId}`, { json: table });
    else await api.post(`${path}/tables`, { json: { ...table, tableReference: { ...reference, tableId } } });
  }
}

export async function hasAllTables(
  gcloud: Gcloud,
  cloud: CloudEnvironment,
  { tables }: Dataset,
): Promise<boolean> {
  const api = await openApi(gcloud, cloud);
  const found = tables.map(({ name }) =>
    find(api, `datasets/${resourceNames(cloud).dataset}/tables/${name}`),
  );
  return (await Promise.all(found)).every(Boolean);
}
