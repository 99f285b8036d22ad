// Each check only reads, with the calls that its step makes.
import type { MetabaseConfig } from "../../../functions/config/integrations/metabase.ts";
import { dbtExecutable } from "../../../functions/dbt/workspace.ts";
import { inheritedPolicy } from "../../../functions/integrations/metabase/cache.ts";
import {
  connectMetabase,
  findDatabase,
  type Metabase,
  readEdition,
} from "../../../functions/integrations/metabase/client.ts";
import { dashboardLabel, readDashboard } from "../../../functions/integrations/metabase/dashboard.ts";
import { findDbtMetabase } from "../../../functions/integrations/metabase/dbt-metabase.ts";
import { audience, prepareSubscription } from "../../../functions/integrations/metabase/subscription.ts";
import { chooseDashboards } from "../../../functions/integrations/metabase/warm.ts";
import { count, listSome } from "../../../functions/lib/text.ts";
import type { Check, DoctorContext, Verdict } from "./check.ts";

function check(
  name: string,
  fix: string,
  run: (metabase: Metabase, config: MetabaseConfig, subject: DoctorContext) => Promise<Verdict | undefined>,
): Check {
  return {
    name,
    fix,
    needs: name === "metabase" ? [] : ["metabase"],
    async run(subject) {
      const config = subject.project.config.metabase;
      return config && run(connectMetabase(subject.platform.env, config), config, subject);
    },
  };
}

const connection = check(
  "metabase",
  "Check metabase.url and $METABASE_API_KEY.",
  async (metabase, { warm, send }) => {
    const { version, canInvalidate } = await readEdition(metabase);
    // The version is public, so it proves nothing about the key.
    await metabase.text({ path: "/api/database" });
    if (canInvalidate || !(warm || send)) return { status: "ok", detail: `${version} accepts the key` };
    return {
      status: "warning",
      detail: `${version} accepts the key, but this edition can't invalidate its cache, so old results may be shown or sent`,
      fix: "Keep cached results for less time than lies between two nights, or use Metabase Pro.",
    };
  },
);

const docs = check(
  "metabase-docs",
  "Check metabase.database, and install dbt-metabase beside dbt.",
  async (metabase, config, { project, platform }) => {
    if (!config.database) return undefined;
    const { name } = await findDatabase(metabase, config.database);
    const program = await findDbtMetabase(
      dbtExecutable(project.config.dbt, platform.configDir, platform.env),
      platform.env,
    );
    return { status: "ok", detail: `${program} writes to ${name}` };
  },
);

const warming = check(
  "warm-caches",
  "Check metabase.warm, and that the key's group can see each dashboard.",
  async (metabase, { warm }) => {
    if (!warm) return undefined;
    const ids = await chooseDashboards(metabase, warm);
    const shortLived: string[] = [];
    for (const id of ids) {
      const dashboard = await readDashboard(metabase, id);
      const policy = await inheritedPolicy(metabase, dashboard);
      if (policy === "nocache" || policy === "ttl") shortLived.push(dashboardLabel(dashboard));
    }
    if (shortLived.length === 0) return { status: "ok", detail: `${count(ids.length, "dashboard")} to warm` };
    return {
      status: "warning",
      detail: `Metabase caches ${listSome(shortLived)} only briefly, or not at all`,
      fix: "Give them a duration policy that lasts the day, in Metabase's performance settings.",
    };
  },
);

const sending = check("send-dashboard", "Check metabase.send.", async (metabase, { send }) => {
  if (!send) return undefined;
  const dashboard = await readDashboard(metabase, send.dashboard);
  const subscription = await prepareSubscription(metabase, dashboard, send);
  return { status: "ok", detail: `${dashboardLabel(dashboard)} goes to ${audience(subscription)}` };
});

export const metabaseChecks: Check[] = [connection, docs, warming, sending];
