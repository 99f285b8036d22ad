import { afterAll, beforeAll, expect, it } from "vitest";
import { startDuckDbWarehouse } from "../../support/warehouses.ts";
import { manifestOf, model } from "./manifests.ts";
import { onWarehouse } from "./on-warehouse.ts";

let duckdb: Awaited<ReturnType<typeof startDuckDbWarehouse>>;
beforeAll(async () => {
  duckdb = await startDuckDbWarehouse();
});
afterAll(() => duckdb.stop());

const { create, namesIn, night } = onWarehouse(() => duckdb);

it("knows no age until a later run has seen the same rows", async () => {
  await create("Aging", "live", "edited", '"odd. ""name"""');
  const manifest = manifestOf([model("aging.live")]);
  const settings = {
    orphans: { schemas: "aging", older_than: "0s", max_share: "100%", only_former_models: false },
  };
  const unknown = 'Kept: Aging.edited (its age is unknown), Aging.odd. "name" (its age is unknown).';
  expect((await night(0, manifest, settings)).detail).toContain(unknown);
  expect((await night(0, manifest, settings)).detail).toContain(unknown);

  await duckdb.run("UPDATE aging.edited SET id = 2");
  await night(1, manifest, settings);
  expect(await namesIn("aging")).toEqual(["edited", "live"]);
});

it("keeps a stale schema that was written to, or that holds a macro", async () => {
  await create("dev_a", "t");
  await create("dev_b");
  await duckdb.run("CREATE MACRO dev_b.double(x) AS 2 * x");
  const cleanUp = (day) =>
    night(day, manifestOf([model("marts.orders")]), { stale_schemas: { match: "dev_*" } });
  await cleanUp(0);
  await duckdb.run("INSERT INTO dev_a.t VALUES (1)");
  expect((await cleanUp(15)).detail).toBe(
    "2 candidates. Kept: dev_a (its age is unknown), dev_b (it holds double: not a plain table or view).",
  );
});
