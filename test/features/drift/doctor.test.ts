import { expect, test } from "vitest";
import { githubCheck, hightouchCheck } from "../../../cli/commands/doctor/hightouch.ts";
import { configOf } from "../../../functions/config/release.ts";
import { driftPipeline } from "./support.ts";

test("the doctor finds a missing sync and a wrong project folder, and only reads", async () => {
  const { hightouch, github, platform, release } = await driftPipeline({ settings: { syncs: "to-crm" } });
  const subject = { project: { config: configOf(release) }, platform } as never;
  expect(await hightouchCheck.run(subject)).toMatchObject({
    status: "failed",
    detail: "Hightouch has no sync to-crm",
  });
  expect(await githubCheck.run(subject)).toMatchObject({
    status: "failed",
    fix: expect.stringContaining("github.project_dir"),
  });
  hightouch.addSync("to-crm", "crm-leads");
  github.push({ "dbt_project.yml": "name: shop" });
  for (const check of [hightouchCheck, githubCheck]) expect((await check.run(subject))?.status).toBe("ok");
  expect([hightouch, github].flatMap((service) => service.received(/^(?!GET)/))).toEqual([]);
});
