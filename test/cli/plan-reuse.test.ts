import { expect, test } from "vitest";
import { plannedReuse, reuseLines } from "../../cli/commands/print/plan-reuse.ts";
import { configOf } from "../../functions/config/release.ts";

const node = (name: string, type = "model") => [name, { type, name, parents: [], tags: [], traits: [] }];

function linesFor(reasons: Record<string, object>, reuse: object = { enabled: true }) {
  const ids = Object.keys(reasons);
  const graph = Object.fromEntries(ids.map((id) => node(id, id.startsWith("unique") ? "test" : "model")));
  const plan = { graph, planned: ids, holds: {} };
  const last = { run: "nightly/1", built_at: "2026-03-12T09:00:00Z", seconds: 40 };
  const decisions = Object.fromEntries(
    ids.map((id) => [id, { reason: reasons[id], decided_at: "2026-03-14T09:00:00Z", last }]),
  );
  const config = configOf({
    id: "",
    job_name: "",
    commit: null,
    config: { dbt: { project_dir: "." }, reuse },
  });
  return reuseLines(plan, plannedReuse(plan, decisions, config, "UTC"));
}

const UNCHANGED = { kind: "unchanged" };

test("a plan says what reuse saves, and groups the models to build by their reason", () => {
  const old = { kind: "max-age" };
  expect(linesFor({ a: UNCHANGED, b: UNCHANGED, c: old, d: old, unique_d: old })).toEqual([
    "Would reuse: 2 nodes, 0 tests among them\n  a, b",
    "  That saves 1m 20s of query time.",
    "Would build:",
    "  c, d: its last build is older than reuse.max_age",
  ]);
});

test("a plan promises no reuse under an audit, or when all has changed", () => {
  expect(linesFor({ a: UNCHANGED }, { audit: true })[0]).toMatch(/^Would reuse, but for the audit: 1 node/);
  expect(linesFor({ a: { kind: "no-record" } })[0]).toBe("Would reuse nothing.");
});
