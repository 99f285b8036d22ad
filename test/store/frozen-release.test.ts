// What the release stored must open in today's code. See test/fixtures/release-0.1.0/README.md.
import { describe, expect, test } from "vitest";
import { invocationFormat } from "../../functions/dbt/ledger.ts";
import { planFormat } from "../../functions/dbt/plan.ts";
import { readLog } from "../../functions/dbt/process/logs.ts";
import { timingHistoryFormat } from "../../functions/estimate/timing-history.ts";
import { compiledFormat } from "../../functions/features/drift/compile.ts";
import { checkFormat, driftChecks } from "../../functions/features/drift/scheduled.ts";
import { indexFormat, listDrift, modelFormat } from "../../functions/features/drift/state.ts";
import { givenFormat } from "../../functions/features/history/publish-estimate.ts";
import { durationsFormat } from "../../functions/features/history/read.ts";
import { summaryFormat } from "../../functions/features/history/summary.ts";
import {
  listManualRuns,
  manualFormat,
  readManualLog,
  slotsFormat,
} from "../../functions/features/manual-dbt/record.ts";
import { lockFormat } from "../../functions/runs/dbt-lock.ts";
import { jobStateFormat } from "../../functions/runs/job-state.ts";
import { runFormat } from "../../functions/runs/record.ts";
import { sourcesFormat } from "../../functions/runs/sources.ts";
import { publishedFormat } from "../../functions/runs/update.ts";
import {
  reportFormat as costsFormat,
  historyFormat as nightsFormat,
} from "../../functions/steps/cost-checks.ts";
import { type Format, requireDocument } from "../../functions/store/documents.ts";
import { expectRun, once } from "../night/outcome.ts";
import {
  FIXTURES,
  frozenOutput,
  frozenStore,
  nodesRunSince,
  restoreFixture,
} from "../support/frozen-release.ts";
import { virtualPipeline } from "../support/virtual-pipeline.ts";

const FORMATS: [RegExp, Format<object>][] = [
  [/^runs\/.*\/run\.json$/, runFormat],
  [/^runs\/.*\/plans\//, planFormat],
  [/^runs\/.*\/invocations\//, invocationFormat],
  [/^runs\/.*\/published\.json$/, publishedFormat],
  [/^runs\/.*\/freshness\.json$/, sourcesFormat],
  [/^runs\/.*\/estimates\.json$/, givenFormat],
  [/^runs\/.*\/night\.json$/, summaryFormat],
  [/^runs\/.*\/durations\.json$/, durationsFormat],
  [/^artifacts\/.*\/costs\.json$/, costsFormat],
  [/^costs\//, nightsFormat],
  [/^experience\//, timingHistoryFormat],
  [/^jobs\//, jobStateFormat],
  [/^locks\/dbt\.json$/, lockFormat],
  [/^locks\/manual-dbt\.json$/, slotsFormat],
  [/^tasks\/manual-dbt\//, manualFormat],
  [/^tasks\/drift\//, checkFormat],
  [/\/compiled\.json$/, compiledFormat],
  [/^hightouch\/index\.json$/, indexFormat],
  [/^hightouch\/models\//, modelFormat],
];
const WRITTEN_BY_DBT = /\/(manifest|run_results|sources|catalog)\.json$/;

const rowsOf = (text) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

async function platformWith(fixture) {
  const { platform } = virtualPipeline({ start: "2027-01-01T00:00:00Z" });
  for (const [key, text] of Object.entries(frozenStore(fixture))) await platform.store.write(key, text);
  return platform;
}

/** A status without what is worked out afresh: paths, the forecast, and the steps that never began. */
function storedFactsOf({
  artifacts: _folder,
  resume_command: _command,
  estimate: _estimate,
  steps,
  ...facts
}) {
  const begun = steps.filter(({ started_at }) => started_at).map((step) => expect.objectContaining(step));
  return { ...facts, steps: expect.arrayContaining(begun) };
}

/** The release's history gave a ready time to a night that left a late source's models unbuilt. */
function withTrueReadyTimes(printed) {
  if (!printed.nights) return printed;
  const nights = printed.nights.map((night) =>
    night.path === "partial_only" ? { ...night, ready_at: null } : night,
  );
  return { ...printed, nights };
}

describe.each(FIXTURES)("%s", (fixture) => {
  test("every document, event and log line opens whole", async () => {
    const { store, eventLog } = await platformWith(fixture);
    for (const [key, text] of Object.entries(frozenStore(fixture))) {
      if (WRITTEN_BY_DBT.test(key)) continue;
      const [, job, runDate] = /^events\/(.+)\/(.+)\.jsonl$/.exec(key) ?? [];
      if (job) {
        const rows = await eventLog.read({ job, runDate });
        // An event that was delivered twice is stored twice, and read once.
        expect(rows, key).toHaveLength(new Set(rowsOf(text).map(({ event_id }) => event_id)).size);
        expect(rows, key).toEqual(expect.arrayContaining(rowsOf(text)));
      } else if (key.includes("/log.v1/")) {
        const chunks = {};
        for await (const chunk of readLog(store, key.split("log.v1/")[0])) chunks[chunk.key] = chunk.lines;
        expect(chunks[key], key).toEqual(rowsOf(text));
      } else {
        const format = FORMATS.find(([pattern]) => pattern.test(key))?.[1];
        expect(format, `the format of ${key}`).toBeDefined();
        const { version: _version, ...fields } = JSON.parse(text);
        expect(await requireDocument(store, key, format), key).toMatchObject(fields);
      }
    }
  });

  test("the commands print what the release printed", async () => {
    const project = await restoreFixture(fixture);
    for (const [line, printed] of Object.entries(frozenOutput(fixture))) {
      const [command, ...args] = line.split(" ");
      const { json, output } = await project.sunup(command, ...args);
      expect(json, `${line}: ${output}`).toMatchObject(
        command === "status" ? storedFactsOf(printed) : withTrueReadyTimes(printed),
      );
    }
  });
});

test("the manual run is listed with its checks, row counts and log", async () => {
  const platform = await platformWith("manual-dbt");
  const runs = await listManualRuns(platform);
  expect(runs).toMatchObject([
    {
      by: "analyst",
      status: "succeeded",
      args: ["build", "--select", "stg_orders"],
      checks: { length: 6 },
      row_counts: [{ table: "warehouse.analytics.stg_orders", before: 4, after: 4 }],
    },
  ]);
  const { lines } = await readManualLog(platform, runs[0].id);
  expect(lines.map(({ message }) => message)).toContainEqual(expect.stringContaining("PASS=2"));
});

test("the drift checks and the drift that they found are listed", async () => {
  const platform = await platformWith("drift-check");
  const checks = driftChecks(platform);
  expect(await Promise.all((await checks.ids()).map((id) => checks.read(id)))).toMatchObject([
    { status: "succeeded", detail: "0 of 1 model in sync; drift: best_days" },
    { status: "succeeded", detail: "1 of 1 model in sync" },
  ]);
  expect((await listDrift(platform.store)).models).toMatchObject([
    { slug: "best-days", status: "drift", changed: "hightouch", diff: expect.stringContaining("euros > 10") },
  ]);
});

test("the failed night resumes on real dbt, and builds only what failed or was skipped", async () => {
  const project = await restoreFixture("failed-night");
  await project.query("update raw.rates set rate = '0.5'");

  expectRun(await project.night(), { status: "succeeded", attempt: 2, nodes: { planned: 6, succeeded: 6 } });
  expect(await project.builds()).toEqual(once("revenue", "report"));
  expect(nodesRunSince(project, "failed-night")).toEqual({ "2025-06-10": ["report", "revenue"] });
  expect(await project.query("select day::text as day, euros from analytics.report order by 1")).toEqual([
    { day: "2025-06-09", euros: 15 },
    { day: "2025-06-10", euros: 20 },
  ]);
});
