// The pages in Chromium, over the simulated dbt.
import { expect, onTestFinished, test } from "vitest";
import { serveSite } from "../../cli/local/site.ts";
import { driftPipeline, SQL } from "../features/drift/support.ts";
import { inspect, NO_BROWSER, openBrowser } from "../support/browser.ts";
import { virtualNights } from "../support/virtual-nights.ts";
import { virtualPipeline } from "../support/virtual-pipeline.ts";

async function visit(platform) {
  const { url, close } = await serveSite(platform, "operator", 0);
  onTestFinished(close);
  const browser = await openBrowser();
  return { ...browser, go: (path: string) => browser.page.goto(url + path) };
}

test("the pages before any run, on a waiting night, and with history", async ({ skip }) => {
  skip(!!NO_BROWSER, NO_BROWSER);
  const nights = virtualNights({ config: { schedule: { ready_by: "10:30" } } });
  const { page, go, sees } = await visit(nights.platform);
  for (const [path, text] of [
    ["/", "has not run yet"],
    ["/history", "has ended yet"],
    ["/drift", "hightouch:"],
    ["/dbt", "Nobody has run dbt by hand yet"],
  ] as const) {
    await go(path);
    await sees(text);
    await inspect(page, `empty-${path.slice(1)}`);
  }
  for (const [day, minute] of [60, 40, 70, 110, 50, 60].entries()) await nights.night(day, minute);
  await nights.night(6, 60, {
    20: async () => {
      await go("/");
      await sees(/should be ready at .*, once projection arrives/);
      await inspect(page, "today");
    },
  });
  await sees("The data has been ready since");
  await go("/history");
  await sees("6 of the last 7 runs had the data ready in time");
  await inspect(page, "history");

  await nights
    .night(7, 60, {
      20: async () => {
        await go("/runs/nightly/2026-02-07T0900Z");
        await page.getByRole("button", { name: "Cancel run" }).click();
        await sees("Cancelled by operator");
      },
    })
    .catch((error) => expect(String(error)).toMatch(/cancel/i));
  expect((await nights.status()).status).toBe("cancelled");
});

test("a failed run is read, reported on and resumed", async ({ skip }) => {
  skip(!!NO_BROWSER, NO_BROWSER);
  const error = "Syntax error: Unexpected <script>alert(1)</script> at [4:1]";
  const pipeline = virtualPipeline({ scenario: { failures: [{ model: "orders", error, times: 1 }] } });
  await pipeline.run();
  const { page, go, sees, errors } = await visit(pipeline.platform);
  await go("/runs/nightly/2020-01-01T0000Z");
  await sees("There is no run");
  await inspect(page, "not-found");
  expect(errors.splice(0)).toEqual([expect.stringContaining("404")]);
  await page.getByRole("link", { name: "Go to Today" }).click();
  await page.getByRole("link", { name: "See the run" }).click();
  await page.getByLabel("Filter the log").fill("SCRIPT");
  await page.locator("#log pre", { hasText: error }).waitFor();
  expect(await page.locator("#log pre").textContent()).not.toContain("stg_customers");
  await inspect(page, "run-failed");

  await page.getByRole("link", { name: "Report" }).click();
  await page.getByRole("link", { name: "Download" }).waitFor();
  await sees(error);
  await inspect(page, "report");

  await page.goBack();
  await pipeline.clock.sleep(1000);
  // A failed run can only be resumed, so it offers no rerun.
  expect(await page.getByLabel("Step to rerun").count()).toBe(0);
  await page.getByRole("button", { name: "Resume" }).click();
  await sees("The data has been ready since");

  await pipeline.clock.sleep(1000);
  await page.getByLabel("Step to rerun").selectOption("docs");
  await page.getByRole("button", { name: "Rerun step" }).click();
  await sees("attempt 3");

  await page.getByRole("link", { name: "Artifacts" }).click();
  await sees("run_results.json");
  await inspect(page, "artifacts");
});

test("a drift is resolved both ways", async ({ skip }) => {
  skip(!!NO_BROWSER, NO_BROWSER);
  const { platform, hightouch, github, check, clock } = await driftPipeline();
  await check();
  const { page, go, sees } = await visit(platform);
  await go("/drift");
  async function editLive(sql: string) {
    hightouch.put("crm-leads", sql);
    await clock.sleep(1000);
    await page.getByRole("button", { name: "Check now" }).click();
    await sees("1 of 1 model differs");
  }
  await editLive(`${SQL}\nwhere email like '<b>%'`);
  expect(await page.locator("ins").allTextContents()).toEqual(["where email like '<b>%'"]);
  await inspect(page, "drift");
  await page.getByRole("button", { name: "Accept dbt" }).click();
  await sees("0 of 1 model");
  expect(hightouch.sqlOf("crm-leads")).toBe(SQL);

  await editLive(`${SQL}\nlimit 5`);
  await page.getByRole("button", { name: "Accept Hightouch" }).click();
  const link = await page.getByRole("link", { name: "See the pull request" }).getAttribute("href");
  expect(github.pulls.map(({ html_url }) => html_url)).toEqual([link]);
});
