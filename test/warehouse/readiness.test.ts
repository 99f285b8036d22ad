import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { expect, onTestFinished, test } from "vitest";
import { DuckDbWarehouse } from "../../cli/local/duckdb/warehouse.ts";
import { lateSourceSchema } from "../../functions/config/waits.ts";
import { checkReadiness } from "../../functions/warehouse/readiness.ts";

/** Runs some SQL on a real DuckDB file, then the check. */
function checker(check, plan?, timeZone = "UTC") {
  const projectDir = mkdtempSync(join(tmpdir(), "sunup-readiness-"));
  onTestFinished(() => rmSync(projectDir, { recursive: true }));
  const path = join(projectDir, "warehouse.duckdb");
  const wait = lateSourceSchema.parse({ name: "p", holds: "source:a.b", ...check });
  return async (sql?) => {
    if (sql) {
      const instance = await DuckDBInstance.create(path);
      const connection = await instance.connect();
      await connection.run(sql);
      connection.closeSync();
      instance.closeSync();
    }
    let queries = 0;
    const { state, detail } = await checkReadiness(wait, {
      ...{ run_date: "2026-01-31", scheduled_at: "2026-01-31T09:00:00.000Z", timeZone },
      warehouse: async () => new DuckDbWarehouse({ path, projectDir, attach: [] }),
      plan: async () => plan,
      onAnswer: () => queries++,
    });
    return `${state} after ${queries}: ${detail}`;
  };
}

test("a sentinel is ready once its row is finished and enough distinct keys have landed", async () => {
  const landed = { table: "landed", date_column: "day", key: "id" };
  const after = checker({
    sentinel: { table: "runs", date_column: "day", finished_column: "done", count_column: "n", landed },
  });
  expect(await after()).toMatch(/^not-ready after 0: a table does not exist yet/);
  expect(
    await after(
      "create table runs (day date, done timestamp, n int); insert into runs values ('2026-01-30', now(), 1)",
    ),
  ).toBe("not-ready after 1: runs has no row for 2026-01-31 yet");
  expect(await after("insert into runs values ('2026-01-31', null, 5)")).toBe(
    "not-ready after 1: the row for 2026-01-31 in runs is not finished",
  );
  expect(await after("insert into runs values ('2026-01-31', '2026-01-31 10:00', null)")).toMatch(
    /^unknown after 1: runs.n holds no count/,
  );
  expect(await after("insert into runs values ('2026-01-31', '2026-01-31 11:00', 1040)")).toMatch(
    /^not-ready after 1: a table does not exist yet/,
  );
  const rows = (day, ids) => `insert into landed select '${day}', ${ids} from range(1040) t(i);`;
  const twiceAndOthers = rows("2026-01-31", "i % 812") + rows("2026-01-31", "null") + rows("2026-01-30", "i");
  expect(await after(`create table landed (day date, id int); ${twiceAndOthers}`)).toBe(
    "not-ready after 2: 812 of 1,040 landed",
  );
  expect(await after(rows("2026-01-31", "i"))).toBe("ready after 2: 1,040 of 1,040 landed");
});

test.each([
  ["select @run_date = date '2026-01-31';", /^ready/],
  ["select false", /^not-ready.*is false/],
  ["select null::boolean", /^not-ready.*is null/],
  ["select true where false", /^not-ready.*no row/],
  ["select 1", /^unknown.*gave a number/],
  ["select true as a, true as b", /^unknown.*2 values/],
  ["selec true", /^unknown.*the check failed/],
])("ready_when: %s", async (ready_when, expected) => {
  expect(await checker({ ready_when })("select 1")).toMatch(expected);
});

test.each([
  ["timestamptz", "2026-01-30 22:30-05", "2026-01-31 22:30-05"],
  ["text", "2026-01-31T03:30:00Z", "2026-02-01T03:30:00.5+00:00"],
  ["date", "2026-01-30", "2026-01-31"],
  ["timestamp", "2026-01-30 22:30", "2026-01-31 00:30"],
  ["datetime", "2026-02-01 03:30", "2026-01-31 22:30"],
  ["text", "2026-01-30", "2026-01-31"],
  ["text", "2026-02-01 00:30:00", "2026-01-31T00:30:00"],
])("in New York, the %s %s is not on the run date, and %s is", async (type, other, tonight) => {
  const after = checker({ sentinel: { table: "runs", date_column: "t" } }, undefined, "America/New_York");
  expect(await after(`create table runs (t ${type}); insert into runs values ('${other}')`)).toMatch(
    /has no row/,
  );
  expect(await after(`insert into runs values ('${tonight}')`)).toMatch(/^ready/);
});

test("a text that means false is not finished, and doesn't hide a finished row", async () => {
  const after = checker({ sentinel: { table: "runs", date_column: "day", finished_column: "done" } });
  await after("create table runs (day date, done text)");
  for (const text of ["false", "F", "0", " No ", ""])
    expect(await after(`insert into runs values ('2026-01-31', '${text}')`)).toMatch(/is not finished/);
  expect(await after("insert into runs values ('2026-01-31', 'done')")).toMatch(/^ready/);
});

test("loaded_at is ready once the source's own field has passed the scheduled time", async () => {
  const graph = {
    s: { type: "source", name: "a.b", loaded_at: { relation: "b", field: "loaded", filter: "kind = 1" } },
  };
  const after = checker({ loaded_at: true }, { graph, holds: { p: { named: ["s"] } } });
  expect(await after("create table b (loaded timestamptz, kind int)")).toBe(
    "not-ready after 1: a.b is empty",
  );
  expect(
    await after("insert into b values ('2026-01-31 09:59:59+01', 1), ('2026-01-31 12:00:00+00', 2)"),
  ).toMatch(/^not-ready.*08:59:59Z, before/);
  expect(await after("insert into b values ('2026-01-31 09:00:01+00', 1)")).toBe(
    "ready after 1: a.b was last loaded at 2026-01-31T09:00:01Z",
  );
});
