// The lineage, a node's page and a diagnosis in Chromium, over the model of dbt.
import { createPatch } from "diff";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { serveSite } from "../../cli/local/site.ts";
import { diagnosesKey } from "../../functions/runs/diagnosis/stored.ts";
import { startSlack } from "../stand-ins/slack.ts";
import { inspect, NO_BROWSER, openBrowser } from "../support/browser.ts";
import { modelPipeline } from "../support/model-dbt/pipeline.ts";
import { virtualNights } from "../support/virtual-nights.ts";
import { virtualPipeline } from "../support/virtual-pipeline.ts";

const MARKUP = "<img src=x onerror=alert(1)>";
const ODD = `odd"${MARKUP}%&#?`;

beforeEach(({ skip }) => skip(!!NO_BROWSER, NO_BROWSER));

async function visit(platform) {
  const { url, close } = await serveSite(platform, "operator", 0);
  onTestFinished(close);
  const browser = await openBrowser();
  const { page } = browser;
  return {
    ...browser,
    go: (path: string) => page.goto(url + path),
    /** Each drawn node's line of text, by its name. */
    drawn: async () =>
      Object.fromEntries(
        (await page.locator(".node > title").allTextContents()).map((text) => text.split(", ")),
      ),
    focused: () => page.locator(".node:focus .name").textContent(),
  };
}

const dashboard = (name: string, model: string, more: object) => ({
  ...{ name, type: "dashboard", owner: { name: "Finance" }, depends_on: [`ref('${model}')`], ...more },
});

const project = {
  sources: { "raw.orders": { columns: "id int", rows: [{ id: 1 }] } },
  models: {
    stg: "select * from {{ source('raw', 'orders') }}",
    orders: `{{ config(meta={'owner': '${MARKUP}'}) }} select id, '</pre>${MARKUP}' as note from {{ ref('stg') }}`,
    revenue: "select count(*) as orders from {{ ref('orders') }}",
    rates: "select 1 as rate",
    daily: `{{ config(materialized='incremental', unique_key='day') }} select cast('{{ var("run_date") }}' as date) as day`,
    checked: "select id from {{ source('raw', 'orders') }}",
  },
  columnTests: { "orders.id": ["not_null"], "checked.id": ["unique"] },
  files: {
    "models/rates/in_a_folder.sql": "select 1 as one",
    "models/boards.yml": {
      exposures: [
        dashboard("sales", "revenue", { label: MARKUP, url: "javascript:alert(1)" }),
        dashboard("fx", "rates", { label: "Rates", url: "https://bi.example.com/1?a=1&b=2" }),
      ],
    },
  },
};

test("a failed night is read from its alert, through the lineage, to a rebuild", async () => {
  const slack = await startSlack();
  onTestFinished(slack.stop);
  const config = {
    ...{ reuse: { enabled: true }, on_failure: "build-unaffected", slack: { channel: "#data" } },
    dbt: { vars: { run_date: "{{ run_date }}" } },
    site: { url: "https://site.example.com" },
  };
  const pipeline = await modelPipeline({ project, config, env: slack.botEnv });
  await pipeline.run();
  await pipeline.load("raw.orders", [{ id: 1 }]);
  pipeline.fail("orders", { message: `Binder Error: ${MARKUP}` });
  expect((await pipeline.night("2026-02-01")).status).toBe("failed");
  const { page, go, sees, drawn, focused } = await visit(pipeline.platform);

  const path = "/runs/nightly/2026-02-01T0900Z/nodes/model.shop.orders";
  expect(JSON.stringify(slack.messages)).toContain(`https://site.example.com${path}`);
  await go(path);
  await sees(`Binder Error: ${MARKUP}`);
  expect(await page.locator(".facts").textContent()).toContain(`Owner${MARKUP}`);
  expect(await page.locator("#nights tbody .badge").allTextContents()).toEqual(["failed", "succeeded"]);
  expect(await page.locator("main img, [href^=javascript]").count()).toBe(0);
  await page.getByRole("link", { name: "Sat 31 Jan" }).click();
  await sees("Built because there are no fingerprints of its last build.");
  await sees("Only the job's latest run can rebuild it here.");
  expect(await page.locator(".sql").textContent()).toContain(`'</pre>${MARKUP}' as note`);
  expect(await page.locator("li", { hasText: "not_null_orders_id" }).textContent()).toContain("passed");
  const origin = new URL(page.url()).origin;
  expect(
    await (await page.request.post(`${page.url()}/rebuild`, { headers: { origin } })).json(),
  ).toMatchObject({
    ok: false,
    message: expect.stringContaining("latest run"),
  });
  await inspect(page, "model");

  await go("/lineage");
  expect(await drawn()).toEqual({
    "raw.orders": "not checked · source",
    stg: "built · table",
    orders: "failed · table",
    revenue: "held · table",
    checked: "test failed · table",
    daily: "built · incremental",
    rates: "reused · table",
    in_a_folder: "reused · table",
    Rates: "ready · dashboard",
    [MARKUP]: "held · dashboard",
  });
  await inspect(page, "lineage");

  await page.keyboard.press("/");
  await page.keyboard.type("REVENUE\n");
  await sees("Held because orders failed.");
  await page.locator(".node:focus").waitFor();
  await page.keyboard.press("ArrowLeft");
  expect(await focused()).toBe("orders");
  await page.keyboard.press("Enter");
  await page.waitForURL(/focus=model.shop.orders/);
  expect(Object.keys(await drawn())).toEqual(["raw.orders", "stg", "orders", "revenue", MARKUP]);
  await inspect(page, "lineage-focus");
  await page.keyboard.press("Enter");
  await page.waitForURL(`**${path}`);
  await page.getByRole("link", { name: MARKUP }).click();
  await sees("javascript:alert(1)");
  expect(await page.locator("main img, [href^=javascript]").count()).toBe(0);

  await go(path.replace(/orders$/, "daily"));
  await sees("2026-01-31 to 2026-02-01");

  const { run } = await pipeline.context();
  const stored = JSON.parse((await pipeline.platform.store.read(diagnosesKey(run))).text);
  stored.diagnoses[0].fix = {
    ...{ by: "rule", summary: "Reads key.", proof: ["It builds."], files: {} },
    diff: createPatch("models/orders.sql", "select\n  id\nfrom stg\n", `select\n  '${MARKUP}'\nfrom stg\n`),
    pull_request: "https://github.example.com/pull/7",
  };
  await pipeline.platform.store.write(diagnosesKey(run), JSON.stringify(stored));
  await go("/runs/nightly/2026-02-01T0900Z");
  await page.getByText("Evidence").first().click();
  await page.locator(".evidence[open] pre").first().waitFor();
  expect(await page.locator(".patch .good").textContent()).toContain(MARKUP);
  expect(await page.getByRole("link", { name: "Open the pull request" }).getAttribute("href")).toMatch(
    /pull\/7$/,
  );
  for (const region of ["failures", "models"])
    expect(await page.locator(`#${region} a[href="${path}"]`).count(), region).toBe(1);
  await inspect(page, "diagnosis");

  pipeline.cure();
  await pipeline.sql("delete from raw.orders where rowid > 0");
  await pipeline.night("2026-02-02");
  await pipeline.clock.sleep(1000);
  await go("/runs/nightly/2026-02-02T0900Z/nodes/model.shop.rates");
  await sees("Reused: nothing has changed since 31 January.");
  expect(await page.locator(".sql").textContent()).toContain("select 1 as rate");
  expect(await page.getByRole("link", { name: "bi.example.com" }).getAttribute("href")).toContain("a=1&b=2");
  pipeline.built.length = 0;
  await page.getByRole("button", { name: "Rebuild" }).click();
  await page.locator("#outcomes [data-status=succeeded]").waitFor();
  await sees("Built because the run was given --rebuild.");
  await pipeline.platform.bus.drained();
  expect(pipeline.built).toEqual(["rates"]);
  await inspect(page, "model-rebuilt");
});

test("what waits for a source says so, and has a caveat once the source is released", async () => {
  const nights = virtualNights();
  const { go, drawn, sees } = await visit(nights.platform);
  await go("/lineage");
  await sees("has not run yet");
  await nights.night(0, 600, {
    20: async () => {
      await go("/lineage");
      expect(await drawn()).toMatchObject({
        "shop.orders": "fresh · source",
        orders: "built · table",
        "late.projection": "waiting · source",
        report: "waiting · table",
      });
      await nights.send({ command: "release", source: "projection", reason: "None today" });
    },
  });
  await go("/lineage");
  expect(await drawn()).toMatchObject({ orders: "built · table", report: "with a caveat · table" });
});

test("a large project is drawn by folder, and every node is reached from there", async () => {
  const leaves = Array.from({ length: 120 }, (_, index) => `leaf_${index}`);
  const models = { hub: [`source:raw.${ODD}`], ...Object.fromEntries(leaves.map((name) => [name, ["hub"]])) };
  const pipeline = virtualPipeline({
    config: { on_failure: "build-unaffected" },
    scenario: { models, failures: [{ model: "leaf_119" }] },
  });
  await pipeline.run();
  const { page, go, drawn } = await visit(pipeline.platform);
  await go("/lineage");
  expect(await drawn()).toEqual({ sources: "1 fresh", models: "1 failed" });
  await page.locator(".node", { hasText: "models" }).click();
  const listed: string[] = [];
  for (const number of [1, 2, 3]) {
    await page.getByText(`page ${number} of 3`).waitFor();
    listed.push(...(await page.locator("td:first-child").allTextContents()));
    if (number < 3) await page.getByRole("link", { name: "Next" }).click();
  }
  expect(listed[0]).toBe("leaf_119");
  expect(listed.toSorted()).toEqual(Object.keys(models).sort());

  await go("/lineage?q=hub");
  expect(await drawn()).toHaveProperty("leaf_119", "failed · table");
  expect(await page.locator(".beyond").allTextContents()).toEqual(["+108"]);
  await page.locator(".node.is-source").click();
  await page.getByRole("link", { name: "Open its page" }).click();
  await page.getByRole("heading", { name: `raw.${ODD}`, level: 1 }).waitFor();
  expect(await page.locator("main img").count()).toBe(0);
});
