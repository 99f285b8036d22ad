import { expect, onTestFinished, test } from "vitest";
import { hightouchClient } from "../../functions/integrations/hightouch.ts";
import { HIGHTOUCH_KEY, hightouchStandIn } from "../stand-ins/hightouch.ts";

async function setUp(key = HIGHTOUCH_KEY) {
  const standIn = await hightouchStandIn();
  onTestFinished(standIn.stop);
  standIn.put("users", "select 1");
  standIn.addSync("crm", "users");
  return { standIn, client: hightouchClient(standIn.url, key, { backoffMs: 1 }) };
}

test.each([100, 230])("lists all of %i models", async (total) => {
  const { standIn, client } = await setUp();
  for (let n = 1; n < total; n++) standIn.put(`m${n}`, "select 1");
  expect(await client.models()).toHaveLength(total);
});

test("goes on after a 429, also to trigger a sync", async () => {
  const { standIn, client } = await setUp();
  standIn.fail({ status: 429 }, { times: 3 });
  await client.trigger("2");
  expect(standIn.triggered).toEqual(["crm"]);
});

test("never repeats a trigger whose answer was lost", async () => {
  const { standIn, client } = await setUp();
  standIn.fail("drop");
  await expect(client.trigger("2")).rejects.toMatchObject({ isOutcomeUnknown: true });
  expect(standIn.triggered).toEqual(["crm"]);
});

test("takes an error inside a 200 for an error", async () => {
  const { standIn, client } = await setUp();
  standIn.fail({ body: { message: "Validation failed", details: {} } });
  await expect(client.setSql("1", "select 2")).rejects.toThrow("Validation failed");
});

test("names the key that was refused, and a model that is gone", async () => {
  await expect((await setUp("wrong-key")).client.models()).rejects.toThrow("Check $HIGHTOUCH_API_KEY");
  expect(await (await setUp()).client.model("99")).toBeUndefined();
});
