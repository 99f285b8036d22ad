import { expect, test } from "vitest";
import { summaryNotice } from "../../functions/notify/run-notices.ts";
import { render } from "../../functions/notify/slack/blocks.ts";
import { caveatDigest } from "../../functions/status/caveats.ts";
import { connectedNight } from "../steps/connected-night.ts";

test("the mail is held under a caveat, and sent once by the resume that makes the data ready", async () => {
  const night = await connectedNight({
    config: { metabase: { send: { dashboard: 2 } } },
    scenario: { stale_sources: ["shop.orders"] },
  });
  const view = await night.run();
  expect([view.status, night.metabase.mails]).toEqual(["degraded", []]);
  expect(view.step["send-dashboard"].detail).toMatch(/^The mail is held, since shop\.orders is stale/);
  expect(night.slack.messages.at(-1).shown).toMatch(/^:warning: \*Data is not ready.*sunup run.*sunup ack/s);

  night.scenario.stale_sources.length = 0;
  expect((await night.run()).status).toBe("succeeded");
  expect(night.metabase.mails).toHaveLength(1);
});

test("a long list of caveats is cut, and the summary still has its commands and steps", async () => {
  const view = await (await connectedNight({ scenario: { stale_sources: ["shop.orders"] } })).run();
  view.caveats = Array(300).fill({ ...view.caveats[0], message: "x".repeat(5000) });
  const notice = summaryNotice(view, { nowMs: 0, hasRecovered: false, rerunCommand: String });
  expect(JSON.stringify(render(notice, () => []).blocks)).toMatch(
    /and 297 more.*And 295 more caveats.*sunup ack.*\*docs\*/s,
  );
  expect(caveatDigest(view)).toMatchObject({ caveat_count: 300, caveats: { length: 20 } });
});
