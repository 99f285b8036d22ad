// The real dbt-metabase against the stand-in, and Metabase's recorded answers against the readers.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { cardQueries, dashboardSchema } from "../../../functions/integrations/metabase/dashboard.ts";
import { findDbtMetabase } from "../../../functions/integrations/metabase/dbt-metabase.ts";
import { syncDocs } from "../../../functions/integrations/metabase/docs.ts";
import { metadataSchema } from "../../../functions/integrations/metabase/docs-manifest.ts";
import { systemClock } from "../../../functions/ports/clock.ts";
import { table } from "../../stand-ins/metabase/content.ts";
import { repositoryRoot } from "../../support/tools.ts";
import { installDbtMetabase, setUp } from "./support.ts";

let program: string;
beforeAll(async () => {
  program = await findDbtMetabase(join(await installDbtMetabase(), "dbt"), {});
});

function manifest() {
  const model = (name, description, columns = {}) => [
    `model.shop.${name}`,
    {
      ...{ unique_id: `model.shop.${name}`, resource_type: "model", name, alias: name, description },
      ...{ database: "shop", schema: "analytics", config: { materialized: "table" } },
      columns: Object.fromEntries(
        Object.entries(columns).map(([name, description]) => [name, { name, description }]),
      ),
    },
  ];
  const nodes = [
    model("brand_new", "Not in Metabase yet."),
    model("orders", "One row per order.", { id: "The order.", card_number: "", gone: "Dropped." }),
    model("synced_tonight", "Appears with the sync."),
    model("salaries", ""),
  ];
  return {
    nodes: Object.fromEntries(nodes),
    sources: {},
    child_map: Object.fromEntries(nodes.map(([id]) => [id, []])),
  };
}

async function prepare(docs = {}) {
  const orders = table("analytics", "orders", ["id", "card_number"]);
  Object.assign(orders.fields[1], { visibility_type: "sensitive", display_name: "Card" });
  const salaries = {
    ...table("analytics", "salaries"),
    visibility_type: "hidden",
    description: "Typed in Metabase.",
  };
  const synced = table("ANALYTICS", "SYNCED_TONIGHT");
  const { server, metabase, config } = await setUp(
    { database: "analytics", docs: { sync_timeout: "0", ...docs } },
    { tables: [orders, salaries], unsyncedTables: [synced] },
  );
  // A stray variable of this name would otherwise leave every model out.
  const env = { ...server.env, PATH: process.env.PATH, EXCLUDE_MODELS: "*" };
  const sync = () => syncDocs(metabase, systemClock, { program, manifest: manifest(), config, env });
  return { server, orders, salaries, synced, sync };
}

test("a model that Metabase hasn't seen loses nothing else, and edits made in Metabase stay", async () => {
  const { orders, salaries, synced, sync } = await prepare();
  expect(await sync()).toEqual({
    database: "Analytics",
    tables: 4,
    matched: 3,
    unseen: ["analytics.brand_new", "analytics.orders.gone"],
  });
  expect(orders).toMatchObject({
    description: "One row per order.",
    fields: [{ description: "The order." }, { visibility_type: "sensitive", display_name: "Card" }],
  });
  expect(synced.description).toBe("Appears with the sync.");
  expect(salaries).toMatchObject({ visibility_type: "hidden", description: "Typed in Metabase." });
});

test("with overwrite, dbt's silence erases them", async () => {
  const { salaries, sync } = await prepare({ overwrite: true, schemas: "Analyt*" });
  await sync();
  expect(salaries).toMatchObject({ visibility_type: null, description: null });
});

test("foreign keys are linked by each table's whole identity, and those that aren't are named", async () => {
  const keys = {
    customer_id: "ref('customers')",
    old_customer_id: 'ref("shop", "customers", v=1)',
    account_id: "source('crm', 'accounts')",
    compiled_id: '"shop"."crm"."clients"',
    lost_id: "ref('unsynced')",
    archived_id: "ref('archived')",
  };
  const columns = Object.entries(keys).map(([name, to]) => [
    name,
    { name, constraints: [{ type: "foreign_key", to, to_columns: ["id"] }] },
  ]);
  const model = (name, schema, more = {}) => ({
    ...{ resource_type: "model", package_name: "shop", database: "shop", schema, name, alias: name },
    ...{ config: { materialized: "table" }, ...more },
  });
  const withIds = (all) =>
    Object.fromEntries(Object.entries(all).map(([id, node]) => [id, { ...node, unique_id: id }]));
  const nodes = withIds({
    orders: model("orders", "sales", {
      columns: { ...Object.fromEntries(columns), payer_id: { name: "payer_id" } },
      constraints: [
        { type: "foreign_key", columns: ["payer_id"], to: "ref('customers')", to_columns: ["id"] },
      ],
    }),
    v1: model("customers", "crm", { alias: "clients_v1", version: 1, latest_version: 2 }),
    v2: model("customers", "crm", {
      alias: "clients",
      version: 2,
      latest_version: 2,
      description: "Today's.",
    }),
    unsynced: model("unsynced", "crm"),
    archived: model("archived", "crm", {
      database: "archive",
      alias: "clients",
      description: "Last year's.",
    }),
  });
  const sources = withIds({
    accounts: model("accounts", "raw", { resource_type: "source", source_name: "crm" }),
  });
  const child_map = Object.fromEntries(Object.keys({ ...nodes, ...sources }).map((id) => [id, []]));
  const orders = table("sales", "orders", [...Object.keys(keys), "payer_id"]);
  const [clients, old, accounts] = [
    table("crm", "clients"),
    table("crm", "clients_v1"),
    table("raw", "accounts"),
  ];
  const { server, metabase, config } = await setUp(
    { database: "analytics", docs: { sync_timeout: "0" } },
    { tables: [orders, clients, old, accounts, table("sales", "customers")] },
  );
  const env = { ...server.env, PATH: process.env.PATH };
  const job = { program, manifest: { nodes, sources, child_map }, config, env };

  expect(await syncDocs(metabase, systemClock, job)).toMatchObject({
    unseen: ["crm.unsynced", "archive.crm.clients"],
    problems: [
      "The target of sales.orders.archived_id, ref('archived'), is in another database, archive",
      "Field 'CRM.UNSYNCED.ID' referenced as foreign key 'SALES.ORDERS.LOST_ID' not found",
    ],
  });
  expect(orders.fields.map((field) => field.fk_target_field_id)).toEqual(
    [clients, old, accounts, clients, null, null, clients].map((target) => target?.fields[0].id ?? null),
  );
  expect(clients.description).toBe("Today's.");
});

test("a refused write is a failure that names the cause", async () => {
  const { server, sync } = await prepare();
  server.fail({ status: 403, body: `No rights for ${server.env.METABASE_API_KEY}` }, { on: "PUT" });
  await expect(sync()).rejects.toThrow(
    /^dbt-metabase could not write to Metabase: HTTPError: 403 .*No rights for \*{5}$/,
  );
});

test("Metabase's recorded answers are read", ({ skip }) => {
  const folder = join(repositoryRoot, "../shared/contracts/data/metabase");
  skip(!existsSync(folder), "the recorded answers are not beside the repository");
  const read = (name) => JSON.parse(readFileSync(join(folder, name), "utf8"));
  for (const format of ["mbql4", "mbql5"]) {
    const recorded = read(`dashboard-2.${format}.json`);
    const { queries } = cardQueries(dashboardSchema.parse(recorded));
    expect(queries).toHaveLength(recorded.dashcards.length);
    expect(queries[0].path).toMatch(/^\/api\/dashboard\/2\/dashcard\/\d+\/card\/27\/query$/);
  }
  expect(metadataSchema.parse(read("database-2-metadata.json")).tables[0].name).toBe("customers");
});
