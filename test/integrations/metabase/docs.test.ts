import { expect, test } from "vitest";
import { previewDocs } from "../../../functions/integrations/metabase/docs.ts";
import { setUp } from "./support.ts";

test("a database with 30,000 columns of Metabase's usual size is read", async () => {
  const { server, metabase, config } = await setUp({ database: "Analytics" });
  const fields = Array.from({ length: 30 }, (_, index) => ({ name: `c${index}`, rest: "x".repeat(1300) }));
  const tables = Array.from({ length: 1000 }, (_, index) => ({ schema: "shop", name: `t${index}`, fields }));
  server.fail({ body: { tables } }, { on: "metadata" });
  const nodes = { last: { resource_type: "model", schema: "shop", name: "t999" } };
  expect(await previewDocs(metabase, { nodes, sources: {} }, config)).toMatchObject({
    matched: 1,
    unseen: [],
  });
});

test("docs.schemas takes wildcards in any case, as dbt-metabase does", async () => {
  const { server, metabase, config } = await setUp({
    database: "Analytics",
    docs: { schemas: ["shop", "MART_*"] },
  });
  const schemas = ["shop", "mart_sales", "staging"];
  server.fail({ body: { tables: schemas.map((schema) => ({ schema, name: "t" })) } }, { on: "metadata" });
  const nodes = Object.fromEntries(
    schemas.map((schema) => [schema, { resource_type: "model", schema, name: "t" }]),
  );
  expect(await previewDocs(metabase, { nodes, sources: {} }, config)).toMatchObject({
    tables: 2,
    matched: 2,
  });
});

test("a table is matched by its database too, where Metabase names one", async () => {
  const { server, metabase, config } = await setUp({ database: "Analytics" });
  const tables = [
    { schema: "crm", name: "a" },
    { schema: "crm", name: "b" },
    { db: "lake", schema: "crm", name: "c" },
  ];
  server.fail({ body: { details: { "project-id": "prod" }, tables } }, { on: "metadata" });
  const nodes = Object.fromEntries(
    ["prod.a", "lake.b", "lake.c"].map((id) => {
      const [database, name] = id.split(".");
      return [id, { resource_type: "model", database, schema: "crm", name }];
    }),
  );
  expect(await previewDocs(metabase, { nodes, sources: {} }, config)).toMatchObject({
    matched: 2,
    unseen: ["lake.crm.b"],
  });
});
