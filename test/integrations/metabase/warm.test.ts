import { expect, test } from "vitest";
import { connectMetabase } from "../../../functions/integrations/metabase/client.ts";
import { mostViewed } from "../../../functions/integrations/metabase/dashboard.ts";
import { invalidateAll, readDashboards, warmAll } from "../../../functions/integrations/metabase/warm.ts";
import { hasFailure, warmingReport } from "../../../functions/integrations/metabase/warm-report.ts";
import { CARDS_VIEWED, viewDashboards } from "../../stand-ins/metabase/viewer.ts";
import { ageCache, setUp } from "./support.ts";

const ALL_HITS = Array(CARDS_VIEWED).fill("hit");

async function morning(content = {}, warm = {}) {
  const { server, metabase, config } = await setUp({ warm: { dashboards: [2, 7], ...warm } }, content);
  const builtAtMs = await ageCache(server);
  async function run(client = metabase) {
    const outcomes = await readDashboards(client, config.warm.dashboards, 4);
    await invalidateAll(client, outcomes, 4);
    await warmAll({ metabase: client, config: config.warm, builtAtMs, pause: async () => {} }, outcomes);
    return { report: warmingReport(outcomes), failed: outcomes.filter(hasFailure).map(({ id }) => id) };
  }
  return { server, metabase, config, run, card: (id) => server.content.cards.find((card) => card.id === id) };
}

test("unwarmed, the viewer gets yesterday's numbers", async () => {
  const { server } = await morning();
  expect(await viewDashboards(server)).toEqual(Array(CARDS_VIEWED).fill("stale"));
});

test.each(["newer", "older"])("a viewer's first load is all fresh hits on a %s release", async (release) => {
  const { server, run } = await morning({ release });
  expect((await run()).report.split("\n")).toEqual([
    "Warmed 7 of 8 cards on 2 dashboards.",
    "Revenue (2): 5 of 6 cards warmed; 1 run but not verifiable (Plan by month).",
    "Customers (7): 2 of 2 cards warmed.",
  ]);
  const lines = server.requests.map(({ line }) => line);
  expect(lines.lastIndexOf("POST /api/cache/invalidate")).toBeLessThan(
    lines.findIndex((line) => line.endsWith("/query")),
  );
  expect(await viewDashboards(server)).toEqual(ALL_HITS);
  // The card that both dashboards share ran once.
  expect(server.cache.warehouseQueries).toBe(CARDS_VIEWED - 1);
});

test("the requests are a browser's, and the opening tab comes first", async () => {
  const { server, run } = await morning({}, { concurrency: 1 });
  await run();
  const sent = (path) => server.received(path)[0].json.parameters;
  const target = (field) => ["dimension", ["field", field, null], { "stage-number": 0 }];
  expect(sent("dashcard/104/")).toEqual([
    {
      id: "search",
      type: "string/contains",
      value: ["Ltd"],
      target: target(3),
      options: { "case-sensitive": false },
    },
    { id: "floor", type: "number/=", value: [0], target: target(4) },
  ]);
  expect(sent("card/11/")).toEqual([
    { id: "period", type: "date/all-options", value: "past30days", target: target(5) },
  ]);
  expect(sent("dashcard/102/")).toMatchObject([{ id: "plan", value: null }]);
  const order = server.received("/query").map(({ line }) => /dashcard\/(\d+)/.exec(line)[1]);
  expect([...new Set(order)]).toEqual(["101", "102", "701", "702", "104", "105", "106"]);
});

test("no more queries run at once than the config allows", async () => {
  const { metabase, run } = await morning({}, { concurrency: 2 });
  let running = 0;
  let most = 0;
  async function call(request, read) {
    if (!request.path.endsWith("/query")) return metabase.call(request, read);
    most = Math.max(most, ++running);
    return metabase.call(request, read).finally(() => running--);
  }
  await run({ ...metabase, call });
  expect(most).toBe(2);
});

test.each(["newer", "older"])(
  "a failed query on a %s release fails its card alone, once",
  async (release) => {
    const { server, run, card } = await morning({ release });
    card(15).error = "Unrecognized name: churn";
    card(11).isTooLargeToCache = true;
    card(14).isUnreadable = true;
    const { report, failed } = await run();
    expect(failed).toEqual([7]);
    expect(report).toMatch(
      /Customers \(7\): 1 of 2 cards warmed; 1 failed \(Churn: Metabase could not run .*Unrecognized name/,
    );
    expect(report).toMatch(/1 can't be cached \(Target\).*1 not readable with this key \(card 14\)/);
    expect(server.received("card/15/")).toHaveLength(1);
  },
);

test("an expired entry served during someone's refresh is waited out, or else is a failure", async () => {
  const patient = await morning({}, { concurrency: 1 });
  patient.server.cache.leasedRequests = 2;
  expect((await patient.run()).failed).toEqual([]);
  expect(await viewDashboards(patient.server)).toEqual(ALL_HITS);
  const stuck = await morning();
  stuck.server.cache.leasedRequests = Infinity;
  expect((await stuck.run()).report).toContain("still serves a result from before the build");
});

test("the open-source edition refreshes unfiltered cards, and says that the rest are stale", async () => {
  const { server, run } = await morning({ edition: "open-source", rootPolicy: { type: "ttl" } });
  const { report, failed } = await run();
  expect(failed).toEqual([]);
  expect(report).toMatch(
    /^Warmed 3 of 8 cards .* can't invalidate.*\n.*5 stale until the cache expires.*adaptive policy/,
  );
  expect((await viewDashboards(server)).filter((answer) => answer === "hit")).toHaveLength(3);
});

test("with no caching policy nothing is called warm", async () => {
  const { run } = await morning({ rootPolicy: null });
  expect((await run()).report).toMatch(/^Warmed 0 of 8.*no caching policy applies/s);
});

test("a missing or trashed dashboard loses no other", async () => {
  const { server, run } = await morning({}, { dashboards: [99, 5, 2, 7] });
  server.content.dashboards[1].archived = true;
  const { report, failed } = await run();
  expect(failed).toEqual([99, 5]);
  expect(report).toMatch(/Dashboard 99: not warmed\. Metabase answered 404.*\n.*Scratch \(5\) in its trash/);
  expect(await viewDashboards(server)).toEqual(ALL_HITS);
});

test.each([
  ["invalidate", { body: { count: 0 } }, "invalidated no card"],
  ["invalidate", { status: 403, body: "No" }, "answered 403"],
  ["/query", { status: 429 }, "too many requests"],
  ["/query", { status: 500, body: "Oops" }, "answered 500.*2 attempts"],
  ["/query", "cut-off", "cut the connection"],
  ["/query", { status: 202, body: { status: "interrupted" } }, "did not complete"],
  ["GET /api/dashboard", { body: { error: "Busy" } }, "unexpected body.*Busy"],
])("%s answered with %j is a named failure", async (on, fault, cause) => {
  const { server, run } = await morning({}, { dashboards: [7] });
  server.fail(fault, { on });
  expect(await run()).toEqual({
    failed: [7],
    report: expect.stringMatching(new RegExp(`Metabase .*${cause}`)),
  });
});

test("a hanging query and a wrong key are named failures", async () => {
  const { server, config, run } = await morning({}, { dashboards: [7], query_timeout: "50ms" });
  server.fail("hang", { on: "/query" });
  expect((await run()).report).toContain("Metabase did not answer within 50ms");
  expect((await run(connectMetabase({ METABASE_API_KEY: "mb_wrong" }, config))).report).toMatch(
    /401.*Check \$METABASE_API_KEY/,
  );
});

test("the most viewed come from the listing, or from search where that is gone", async () => {
  const { server, metabase } = await setUp();
  expect(await mostViewed(metabase, 2)).toEqual([2, 7]);
  server.fail({ status: 404, body: "API endpoint does not exist." }, { on: /dashboard$/ });
  expect(await mostViewed(metabase, 2)).toEqual([2, 7]);
});

test("a server that is down is not asked for every card", async () => {
  const { server, run } = await morning({}, { dashboards: [5], concurrency: 1 });
  server.content.dashboards[1].dashcards = Array.from({ length: 30 }, (_, id) => ({ id, cardId: 12 }));
  server.fail({ status: 503 }, { on: "/query" });
  expect((await run()).report).toContain("30 failed");
  expect(server.received("/query")).toHaveLength(8 * 2);
});
