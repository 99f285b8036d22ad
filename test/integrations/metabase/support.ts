import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { metabaseSchema } from "../../../functions/config/integrations/metabase.ts";
import { connectMetabase } from "../../../functions/integrations/metabase/client.ts";
import { PINNED_DBT_METABASE } from "../../../infra/image.ts";
import { startMetabase } from "../../stand-ins/metabase/server.ts";
import { viewDashboards } from "../../stand-ins/metabase/viewer.ts";
import { installVirtualenv } from "../../support/tools.ts";

export async function setUp(settings = {}, content = {}) {
  const server = await startMetabase(content);
  onTestFinished(() => server.stop());
  const config = metabaseSchema.parse({ url: server.endpoint, ...settings });
  return { server, config, metabase: connectMetabase(server.env, config, { backoffMs: 1 }) };
}

/** People filled the cache yesterday, and then the data changed. Gives the time of that change. */
export async function ageCache(server) {
  await viewDashboards(server);
  await setTimeout(3);
  server.content.dataVersion += 1;
  server.cache.warehouseQueries = 0;
  server.requests.length = 0;
  return Date.now();
}

/** The folder that holds the program. */
export async function installDbtMetabase() {
  return join(await installVirtualenv("dbt-metabase", [PINNED_DBT_METABASE]), "bin");
}
