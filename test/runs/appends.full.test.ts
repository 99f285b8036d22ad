import { expect, test } from "vitest";
import { TRANSIENT } from "../support/model-dbt/pipeline.ts";
import { appendingShop, HOOK, ONCE } from "./appending-shop.ts";

test("on real dbt, neither a failed post-hook nor a failed test doubles the rows", async () => {
  const shop = await appendingShop({ config: HOOK, engine: "real" });
  shop.fail("log", { at: "post-hook", message: TRANSIENT, times: 1 });
  const night = await shop.night("2026-02-01");
  expect(night.failures).toMatchObject([
    { message: expect.stringContaining("its post-hook did not finish") },
  ]);

  await shop.sql("insert into raw.banned values (1)");
  const tested = await shop.run();
  expect(tested.status).toBe("failed");
  expect(JSON.stringify(tested.failures)).toContain("a test failed");

  await shop.sql("delete from raw.banned");
  expect(await shop.run()).toMatchObject({ status: "succeeded", caveats: [] });
  expect(await shop.counts()).toEqual(ONCE);
});
