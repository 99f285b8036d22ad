import { expect, test } from "vitest";
import { readArguments } from "../../../functions/features/manual-dbt/arguments.ts";
import { UsageError } from "../../../functions/lib/errors.ts";

const restricted = (...args: string[]) => readArguments(args, { restricted: true });

test("allows known subcommands and flags, however they are spelled", () => {
  expect(restricted("dbt", "build", "--select=a+", "tag:b c", "-f", "--threads", "2").args).toEqual([
    "build",
    "--select",
    "a+",
    "tag:b c",
    "-f",
    "--threads",
    "2",
  ]);
  expect(restricted("source", "freshness").args).toEqual(["source", "freshness"]);
});

test("takes the vars out, to lay them over the config's", () => {
  expect(
    restricted("run", "--vars", "{day: 2026-01-31, ids: [1, 2], at: 2026-01-31 09:00:00}", "-x"),
  ).toEqual({
    args: ["run", "-x"],
    vars: { day: "2026-01-31", ids: [1, 2], at: "2026-01-31 09:00:00" },
  });
});

test.each([
  [["run-operation", "drop_all"], "dbt run-operation is not allowed"],
  [["show", "--inline", "select 1"], "dbt show is not allowed"],
  [["compile", "--inline=select 1"], "--inline is not allowed"],
  [["--debug", "run"], "dbt --debug is not allowed"],
  [["run", "--target", "other"], "--target is not allowed"],
  [["run", "-tother"], "-t is not allowed"],
  [["run", "-s", "a", "--state", "/etc"], "--state is not allowed"],
  [["run", "--selct", "a"], "Did you mean --select?"],
  [["run", "orders"], "put --select before it"],
  [["run", "--threads", "2", "orders"], "put --select before it"],
  [["run", "--select"], "--select needs a value"],
  [["run", "--select", " "], "--select has an empty value"],
  [["run", "--vars", "{a: \"{{ env_var('KEY') }}\"}"], "--vars: a is not allowed"],
  [["run", "--vars", '{a: "1\'; drop table t"}'], "--vars: a is not allowed"],
  [["run", "--vars", "{a: 1 or true}"], "--vars: a is not allowed"],
  [["run", "--vars", "{a: {b: c}}"], "--vars: a is not allowed"],
  [["run", "--vars", "[1]"], "--vars must be a map"],
  [["run", "--vars", "{a"], "--vars is not YAML"],
  [["run --select a"], "is one argument"],
  [[], "Give dbt's arguments"],
  [["run", "-s", "a".repeat(20_000)], "over the limit"],
])("refuses %j", (args, message) => {
  expect(() => restricted(...args)).toThrow(UsageError);
  expect(() => restricted(...args)).toThrow(message);
});

test("a terminal may run anything but the flags that sunup sets", () => {
  const args = ["run-operation", "grant", "--args", "{role: 'a b'}"];
  expect(readArguments(args, { restricted: false }).args).toEqual(args);
  expect(() => readArguments(["run", "--project-dir=x"], { restricted: false })).toThrow(
    "sunup sets --project-dir",
  );
});
