import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { slackSchema } from "../../functions/config/integrations/slack.ts";
import { configSchema } from "../../functions/config/schema.ts";
import { sendAlert } from "../../functions/notify/send-alert.ts";
import { link, message, plain } from "../../functions/notify/slack/blocks.ts";
import { connectSlack } from "../../functions/notify/slack/client.ts";
import { startSlack } from "../stand-ins/slack.ts";

const DATA = { channel: "#data" };
const WITHOUT_SLACK = configSchema.parse({ dbt: { project_dir: "." } });
const CONFIG = { ...WITHOUT_SLACK, slack: DATA };
const QUICK = { backoffMs: 1 };

async function setUp() {
  const slack = await startSlack();
  onTestFinished(() => slack.stop());
  return slack;
}

test("a bot posts an alert", async () => {
  const slack = await setUp();
  await sendAlert({ env: slack.botEnv }, CONFIG, { title: "Drift", lines: ["a & b"] });
  expect(slack.messages).toMatchObject([{ channel: "#data", text: "Drift", shown: "*Drift*\na &amp; b" }]);
});

test("a webhook needs no config, and a check posts nothing", async () => {
  const slack = await setUp();
  expect(await connectSlack(slack.webhookEnv, undefined).check()).toBe("the webhook is live");
  expect(await connectSlack(slack.botEnv, DATA).check()).toContain("sunup in Shop");
  expect(await sendAlert({ env: slack.webhookEnv }, WITHOUT_SLACK, { title: "Hi" })).toMatchObject({
    status: "posted",
  });
  expect(slack.messages).toHaveLength(1);
});

test("nothing is sent where Slack is not configured or effects are withheld", async () => {
  const slack = await setUp();
  const alert = { title: "Hi" };
  expect(await sendAlert({ env: slack.botEnv }, WITHOUT_SLACK, alert)).toMatchObject({ status: "skipped" });
  expect(await sendAlert({ env: slack.botEnv, suppressEffects: true }, CONFIG, alert)).toMatchObject({
    status: "would",
  });
  expect((await sendAlert({ env: {} }, CONFIG, alert)).detail).toContain("$SLACK_BOT_TOKEN is not");
  expect(slack.requests).toEqual([]);
});

test.each([
  [{ status: 429, headers: { "retry-after": "0" } }, "failed", 3, "429"],
  [{ body: { ok: false, error: "ratelimited" } }, "failed", 3, "ratelimited"],
  [{ body: { ok: false, error: "not_in_channel" } }, "failed", 1, "not_in_channel. Invite the bot"],
  [{ body: { ok: false, error: "internal_error" } }, "outcome-unknown", 1, "internal_error"],
  [{ status: 500 }, "outcome-unknown", 1, "500"],
  ["cut-off", "outcome-unknown", 1, "cut the connection"],
])("%j leaves a post %s after %i attempts", async (fault, status, attempts, cause) => {
  const slack = await setUp();
  slack.fail(fault);
  const result = await sendAlert({ env: slack.botEnv }, CONFIG, { title: "Hi" }, QUICK);
  expect(result).toMatchObject({ status, detail: expect.stringMatching(new RegExp(`^Slack .*${cause}`)) });
  expect(slack.requests).toHaveLength(attempts);
});

test("a wrong credential is named and never quoted", async () => {
  const slack = await setUp();
  const detail = async (env) => (await sendAlert({ env }, CONFIG, { title: "Hi" })).detail;
  expect(await detail({ ...slack.botEnv, SLACK_BOT_TOKEN: "xoxb-wrong" })).toMatch(
    /invalid_auth\. Check \$SLACK_BOT_TOKEN\.$/,
  );
  const revoked = { SLACK_WEBHOOK_URL: `${slack.endpoint}/services/revoked` };
  await expect(connectSlack(revoked, undefined).check()).rejects.toThrow("no_service");
  expect(await detail({ SLACK_WEBHOOK_URL: "hooks/secret" })).toMatch(/is not a web address\.$/);
  slack.fail({ body: "Cannot POST /services/revoked" });
  expect(await detail(revoked)).toBe(
    "Slack's webhook answered 200 (POST): Cannot POST *****. Check $SLACK_WEBHOOK_URL.",
  );
});

test("hostile and huge text is accepted, and notifies nobody", async () => {
  const slack = await setUp();
  const text = `\`\`\`<!channel> @here <@U012345678> ${"<&😀".repeat(15_000)}`;
  const links = [
    { url: "https://example.com/?a=|<!here>", label: text },
    { url: "!channel", label: "x" },
  ];
  const alert = { title: text, lines: Array(400).fill(text), code: text, links };
  for (const content of [alert, { ...alert, lines: [] }]) {
    expect(await sendAlert({ env: slack.botEnv }, CONFIG, content)).toMatchObject({ status: "posted" });
  }
  expect(slack.messages.flatMap(({ mentions }) => mentions)).toEqual([]);
  expect(slack.messages[0].shown).toMatch(/…and \d+ more lines\.$/);
});

test("cut text fits, with its entities and characters whole", () => {
  const text = fc.string({
    unit: fc.constantFrom("&", "<", ">", "a", "😀", "\ud83d", "&amp;"),
    maxLength: 40,
  });
  const property = fc.property(text, fc.integer({ min: 1, max: 30 }), (input, max) => {
    const output = plain(input, max);
    expect(output.length).toBeLessThanOrEqual(max);
    expect(output.isWellFormed()).toBe(true);
    expect(output.replace(/&(amp|lt|gt);/g, "")).not.toMatch(/[&<>]/);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
  const [block] = message("x", [[plain("a".repeat(2990), 3000) + link("https://example.com", "b")]]).blocks;
  expect(block.text.text).toMatch(/^a+…$/);
});

test("channels and owners are read as people write them", () => {
  for (const channel of ["#data", "data", " #Data "])
    expect(slackSchema.parse({ channel }).channel).toBe("#data");
  expect(slackSchema.parse({ channel: "https://shop.slack.com/archives/C0123ABCDEF" }).channel).toBe(
    "C0123ABCDEF",
  );
  const owners = { a: "<@U0123ABCDEF>", b: "@S0123ABCDEF", c: "#Finance" };
  expect(slackSchema.parse({ owners }).owners).toEqual({ a: "U0123ABCDEF", b: "S0123ABCDEF", c: "#finance" });
  expect(() => slackSchema.parse({ channel: null })).toThrow("bare #");
  expect(() => slackSchema.parse({ owners: { a: "@finance" } })).toThrow("member id");
});
