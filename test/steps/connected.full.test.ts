// The built command line with real dbt and real dbt-metabase, against the Slack and Metabase stand-ins.
import { delimiter } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ageCache, installDbtMetabase } from "../integrations/metabase/support.ts";
import { table } from "../stand-ins/metabase/content.ts";
import { startMetabase } from "../stand-ins/metabase/server.ts";
import { CARDS_VIEWED, viewDashboards } from "../stand-ins/metabase/viewer.ts";
import { startSlack } from "../stand-ins/slack.ts";
import { dbtProject, models } from "../support/dbt-project.ts";

test("a night documents, warms and sends, and being killed during the send doesn't mail twice", async () => {
  const orders = table("analytics", "orders");
  const [slack, metabase] = await Promise.all([startSlack(), startMetabase({ unsyncedTables: [orders] })]);
  onTestFinished(async () => void (await Promise.all([slack.stop(), metabase.stop()])));
  const columns = [
    { name: "id", description: "The order.", config: { meta: { "metabase.display_name": "Order" } } },
  ];
  const project = await dbtProject({
    files: {
      ...models({ orders: [], brand_new: [] }),
      "models/docs.yml": { models: [{ name: "orders", description: "One row per order.", columns }] },
    },
    config: {
      docs: { enabled: false },
      slack: { channel: "#data" },
      metabase: {
        url: metabase.endpoint,
        database: "Analytics",
        docs: { sync_timeout: "0" },
        warm: { top: 2 },
        send: { dashboard: 2 },
      },
    },
  });
  const PATH = [await installDbtMetabase(), process.env.PATH].join(delimiter);
  Object.assign(project.env, slack.botEnv, metabase.env, { PATH });
  await ageCache(metabase);

  metabase.fail("stall", { on: "pulse/test", times: 1 });
  const first = project.startNight();
  await Promise.race([metabase.reached("pulse/test"), first.finished]);
  await project.killEverything();
  const { json } = await project.night();

  const step = Object.fromEntries(json.steps.map((row) => [row.name, row]));
  expect(step["metabase-docs"].detail).toContain("has not seen analytics.brand_new");
  expect(orders).toMatchObject({
    description: "One row per order.",
    fields: [{ description: "The order.", display_name: "Order" }],
  });
  expect(await viewDashboards(metabase)).toEqual(Array(CARDS_VIEWED).fill("hit"));
  expect(metabase.mails).toEqual([{ to: ["everyone@example.com"], dataVersions: Array(6).fill(2) }]);
  expect(slack.messages.filter(({ threadTs }) => !threadTs)).toHaveLength(1);
  expect(slack.messages.at(-1).shown).toMatch(
    /Data is ready.*\*send-dashboard\* warning.*may have been sent/s,
  );
});
