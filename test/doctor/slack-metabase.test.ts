import { expect, test } from "vitest";
import { runChecks } from "../../cli/commands/doctor/check.ts";
import { metabaseChecks } from "../../cli/commands/doctor/metabase.ts";
import { slackCheck } from "../../cli/commands/doctor/slack.ts";
import { configOf } from "../../functions/config/release.ts";
import { connectedNight } from "../steps/connected-night.ts";

const metabase = { database: "analytics", warm: { dashboards: [2] }, send: { dashboard: 2 } };

async function examine({ platform }) {
  const findings = {};
  const project = { config: configOf(await platform.currentRelease()) };
  await runChecks([slackCheck, ...metabaseChecks], { project, platform, checksCloud: false }, (finding) => {
    findings[finding.name] = `${finding.status}: ${finding.detail}`;
  });
  return findings;
}

test("a sound set-up passes, and nothing is posted or changed", async () => {
  const night = await connectedNight({ config: { metabase } });
  expect(Object.values(await examine(night))).toEqual(Array(5).fill(expect.stringMatching(/^ok: /)));
  expect([night.slack.messages, night.metabase.received(/^(POST|PUT)/)]).toEqual([[], []]);
  expect(await examine(await connectedNight({ via: "nothing" }))).toEqual({});
});

test("each fault is named", async () => {
  const night = await connectedNight({ config: { metabase } });
  Object.assign(night.metabase.content, { edition: "open-source", rootPolicy: null, canSendEmail: false });
  Object.assign(night.env, { PATH: "", SLACK_BOT_TOKEN: "xoxb-wrong" });
  expect(await examine(night)).toEqual({
    slack: expect.stringMatching(/^failed: .*invalid_auth/),
    metabase: expect.stringMatching(/^warning: .*can't invalidate/),
    "metabase-docs": expect.stringMatching(/^failed: .*pip install dbt-metabase/),
    "warm-caches": expect.stringMatching(/^warning: .*Revenue \(2\)/),
    "send-dashboard": expect.stringMatching(/^failed: .*can't send by email/),
  });
  night.env.METABASE_API_KEY = "mb_wrong";
  expect(await examine(night)).toMatchObject({
    metabase: expect.stringMatching(/^failed: .*401/),
    "warm-caches": "skipped: needs metabase",
  });
});
