import { expect, test } from "vitest";
import { readDashboard } from "../../../functions/integrations/metabase/dashboard.ts";
import {
  prepareSubscription,
  sendSubscription,
} from "../../../functions/integrations/metabase/subscription.ts";
import { setUp } from "./support.ts";

async function send(settings = {}, change = (_content) => {}) {
  const { server, metabase, config } = await setUp({ send: { dashboard: 2, ...settings } });
  change(server.content);
  await sendSubscription(
    metabase,
    await prepareSubscription(metabase, await readDashboard(metabase, 2), config.send),
  );
  return server.mails.map(({ to }) => to);
}

const addSecond = ({ subscriptions }) => {
  const channels = [{ ...subscriptions[0].channels[0], recipients: [{ email: "board@example.com" }] }];
  subscriptions.push({ ...subscriptions[0], id: 32, channels });
};

test("sends to the saved subscription's active channels, the chosen one, or listed addresses", async () => {
  expect(await send()).toEqual([["everyone@example.com"]]);
  expect(await send({ subscription: 32 }, addSecond)).toEqual([["board@example.com"]]);
  expect(await send({ to: "a@example.com, B <b@example.com>" })).toEqual([
    ["a@example.com", "b@example.com"],
  ]);
});

test.each([
  [addSecond, "several subscriptions to Revenue (2): 31, 32"],
  [(content) => content.subscriptions.pop(), "no subscription to Revenue (2)"],
  [(content) => content.subscriptions[0].channels.shift(), "no active recipient"],
  [(content) => delete content.subscriptions[0].cards, "no card to send"],
  [(content) => Object.assign(content, { canSendEmail: false }), "can't send by email"],
])("refuses a send that would reach nobody, or the wrong people (%#)", async (change, message) => {
  await expect(send({}, change)).rejects.toThrow(message);
});
