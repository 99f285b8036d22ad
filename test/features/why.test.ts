import { expect, test } from "vitest";
import { historyLines } from "../../cli/commands/print/history.ts";
import { whyLines } from "../../cli/commands/print/why.ts";
import { configOf } from "../../functions/config/release.ts";
import { planFormat } from "../../functions/dbt/plan.ts";
import { timingHistoryKey } from "../../functions/estimate/of-run.ts";
import { timingHistoryFormat } from "../../functions/estimate/timing-history.ts";
import { readHistory } from "../../functions/features/history/read.ts";
import { slowerModels } from "../../functions/features/history/slower.ts";
import { explainNode } from "../../functions/features/why/explain.ts";
import { planKey } from "../../functions/runs/build-state.ts";
import { summaryLines } from "../../functions/status/notices.ts";
import { readDocument, writeDocument } from "../../functions/store/documents.ts";
import { costWarnings } from "../../functions/warehouse/costs.ts";
import { setUp } from "../integrations/metabase/support.ts";
import { CARDS_VIEWED, viewDashboards } from "../stand-ins/metabase/viewer.ts";
import { modelPipeline } from "../support/model-dbt/pipeline.ts";

const project = {
  sources: { "raw.orders": { columns: "id int", rows: [{ id: 1 }] } },
  models: {
    stg: "select * from {{ source('raw', 'orders') }}",
    orders: "select * from {{ ref('stg') }}",
    rates: "select 1 as rate",
    today: "select\ncurrent_date is not null as ok",
    report: "select * from {{ ref('today') }}",
  },
};

async function pipelineWith(config) {
  const pipeline = await modelPipeline({ project, config });
  const why = async (name, selector = {}) => explainNode(await pipeline.context(selector), name);
  return { ...pipeline, why, reason: async (name) => (await why(name)).reason };
}

test("why and the summary explain a night with reuse, and nothing learns from a reused node", async () => {
  const p = await pipelineWith({ reuse: { enabled: true } });
  const usualSeconds = async () =>
    (await readDocument(p.services.store, timingHistoryKey("nightly"), timingHistoryFormat))?.node_seconds ??
    {};
  await p.run();
  expect(await p.reason("rates")).toBe("Built because there are no fingerprints of its last build.");
  const { unique_id: rates, seconds } = await p.why("rates");

  await p.load("raw.orders", [{ id: 2 }]);
  await p.night("2026-02-01");
  expect(await p.reason("stg")).toBe("Built because raw.orders changed since its last build.");
  expect(await p.reason("orders")).toMatch(/^Built because raw.orders changed .* through stg\.$/);
  expect(await p.reason("models/today.sql")).toBe("Always built: it reads the clock (current_date, line 2).");
  expect(await p.reason("report")).toMatch(/depends on today, which is always built: it reads the clock/);
  const reused = await p.why("rates");
  expect(reused).toMatchObject({ outcome: "reused", seconds: null, usual_seconds: seconds });
  expect(whyLines(reused).join("\n")).toMatch(
    /^Reused: nothing has changed since 31 January\.[\s\S]*01-31 09:00 +built/,
  );

  for (const day of [2, 3, 4, 5]) await p.night(`2026-02-0${day}`);
  const status = await p.status();
  expect(status.reuse).toMatchObject({
    nodes: 3,
    dollars: null,
    always_built: [{ name: "today", nodes_below: 1 }],
  });
  expect(summaryLines(status, 0).join("\n")).toMatch(
    /^2 of 5 nodes built, 3 reused.*\nReused 3 nodes, which saved .* of query time\.\ntoday is always built/,
  );
  const history = await readHistory(p.services, "nightly", 14);
  expect(historyLines(history, "UTC").join("\n")).toMatch(/Reused\n.* 3 \([\s\S]*Reuse saved .* in 6 runs/);
  expect(history.nights[0]?.critical_path.nodes.map(({ name }) => name)).toEqual(["today", "report"]);
  expect(seconds).toBeGreaterThan(0);
  expect((await usualSeconds())[rates]).toBe(seconds);
});

test("an audit says what it would have saved, and counts the clean ones", async () => {
  const p = await pipelineWith({ reuse: { enabled: true, audit: true } });
  expect(summaryLines(await p.run(), 0)[1]).toMatch(/nothing would have been reused/);
  await p.night("2026-02-01");
  expect(summaryLines(await p.night("2026-02-02"), 0)[1]).toMatch(
    /^Reuse audit: 3 nodes would have been reused, .* 3 came out the same\. 2 clean audits in a row\.$/,
  );
  expect(await p.reason("rates")).toMatch(/^Built for the audit, and would have been reused/);
});

test("with reuse off, why says what failed and what is held", async () => {
  const p = await pipelineWith({
    on_failure: "build-unaffected",
    late_sources: [
      {
        name: "shop",
        holds: "source:raw",
        ready_when: "select count(*) > 1 from raw.orders",
        poll: { every: "1h", give_up_after: "1h" },
        on_give_up: "publish",
      },
    ],
  });
  p.fail("today");
  await p.run();
  expect(await p.why("today")).toMatchObject({
    outcome: "failed",
    reason: expect.stringMatching(/^Failed after 1 try: /),
  });
  expect(await p.why("report")).toMatchObject({ outcome: "held", reason: "Held because today failed." });
  expect(await p.reason("orders")).toMatch(/^Held because (shop never arrived|it waits for shop)/);
  expect(await p.reason("rates")).toMatch(/^Built because the run reuses nothing/);
  expect(await p.why("source:raw.orders")).toMatchObject({ outcome: "not-in-run" });
  await expect(p.why("ordres")).rejects.toThrow("no node named ordres. Did you mean orders?");
});

test("why finds a versioned model by its name alone", async () => {
  const p = await pipelineWith({});
  await p.run();
  const context = await p.context({});
  const key = planKey(context.run, 1);
  const plan = await readDocument(p.services.store, key, planFormat);
  plan.graph["model.shop.rates"].name = "rates.v2";
  await writeDocument(p.services.store, key, planFormat, plan);
  expect((await p.why("rates")).name).toBe("rates.v2");
});

test("a full night after quiet ones is no cost jump, but a dearer node on a quiet night is", () => {
  const { costs } = configOf({ id: "", job_name: "", commit: null, config: { dbt: { project_dir: "." } } });
  const past = [1, 2, 3, 4, 5].map((day) => ({
    scheduled_at: `0${day}`,
    unit: "usd" as const,
    total: 1,
    reused: 9,
  }));
  const warnings = (total, reused) =>
    costWarnings({ unit: "usd", total, reused, nodes: [], seconds: 0 }, "06", past, costs);
  expect(warnings(10, 0)).toEqual([]);
  expect(warnings(11, 9)).toEqual([
    expect.stringContaining("$11.00, or $20.00 with the nodes that it reused, 100% above"),
  ]);
  expect(warnings(1, 19)).toEqual([]);
});

test("a model is slower by its builds, whichever runs made them", () => {
  const runs = [10, undefined, 30, undefined, 30, 30].map((seconds) =>
    seconds ? { "model.p.a": seconds } : {},
  );
  expect(slowerModels(runs as Record<string, number>[])).toMatchObject([{ seconds: 30, was_seconds: 10 }]);
});

test("Metabase's caches are refreshed even when all is reused, since they may hold another job's tables", async () => {
  const { server } = await setUp();
  const p = await modelPipeline({
    project: { models: { rates: "select 1 as rate" } },
    config: { reuse: { enabled: true }, metabase: { url: server.endpoint, warm: { dashboards: [2, 7] } } },
    env: server.env,
  });
  await p.run();
  server.content.dataVersion += 1;
  expect((await p.night("2026-02-01")).nodes).toMatchObject({ planned: 1, reused: 1 });
  expect(await viewDashboards(server)).toEqual(Array(CARDS_VIEWED).fill("hit"));
});
