// The windows that sunup asks for, and one backfill, on real dbt.
import { expect, test } from "vitest";
import { backfill, batched, datesOf, daysIn, events, MODELS, range, shopWith, valuesIn } from "./shop.ts";

test("real dbt builds an old date's batches and the missed ones, and a fill leaves the present as it was", async () => {
  const { daily, cur } = MODELS;
  const shop = await shopWith(
    { events, batched: batched("day", 1, "2026-01-30"), daily, cur },
    { engine: "real" },
  );
  await shop.night("2026-01-31");
  await shop.goTo("2026-02-06T08:00");
  expect((await shop.run({ run_date: "2026-02-02" })).caveats).toMatchObject([
    { name: "daily", dates: [range("02-01")] },
  ]);
  expect(await daysIn(shop, "batched", "placed_at")).toEqual(["01-30", "01-31", "02-01", "02-02"]);
  expect((await datesOf(shop)).find(({ name }) => name === "batched").held).toEqual([
    range("01-30", "02-02"),
  ]);

  expect((await backfill(shop, { ...range("01-31", "02-01"), select: "daily+" })).status).toBe("succeeded");
  expect(await daysIn(shop, "daily")).toEqual(["01-31", "02-01", "02-02"]);
  expect(await valuesIn(shop, "cur")).toEqual(["02-02"]);
}, 300_000);
