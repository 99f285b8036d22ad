import { expect, test } from "vitest";
import { replyKey } from "../../functions/gcp/replies.ts";
import { onCall } from "../../functions/handlers/step.ts";
import { onCommand } from "../../functions/handlers/trigger.ts";
import { TICK, virtualPipeline } from "../support/virtual-pipeline.ts";

test.each([
  [24 * 1024, { outcome: "accepted" }],
  [24 * 1024 + 1, { outcome: "malformed", reply: { message: expect.stringContaining("limit of 24 KB") } }],
])("a command of %i bytes is answered %j", async (bytes, answer) => {
  const { platform } = virtualPipeline();
  const data = Buffer.from('{"command": "watch"}'.padEnd(bytes)).toString("base64");
  await onCommand(platform, { message: { data, messageId: "1", publishTime: TICK } });
  expect(JSON.parse((await platform.store.read(replyKey("1"))).text)).toMatchObject(answer);
});

test.each([
  [2 ** 20, /\brun\b/],
  [2 ** 20 + 1, /^The call to summary is larger than the limit of 1 MB\.$/],
])("a call of %i bytes that names no run is refused with %s", async (bytes, error) => {
  const request = { body: {}, rawBody: Buffer.from("{}".padEnd(bytes)) };
  expect(await onCall(virtualPipeline().platform, "summary", request)).toEqual({
    code: 400,
    body: { error: expect.stringMatching(error) },
  });
});
