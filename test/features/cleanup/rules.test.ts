import { describe, expect, it } from "vitest";
import { cleanupSchema } from "../../../functions/config/steps/cleanup.ts";
import { ProjectRelations, relationKey } from "../../../functions/features/cleanup/project-relations.ts";
import {
  isSchemaInUse,
  whyKeepSchema,
  whyKeepTable,
  whyOverCap,
  whyTooYoung,
} from "../../../functions/features/cleanup/rules.ts";
import { manifestOf, model, node } from "./manifests.ts";

function table(place, fields = {}) {
  const [name, schema, database = "shop"] = place.split(".").reverse();
  return { database, schema, name, kind: "table" as const, columns: [], ...fields };
}

const nodes = [
  model("marts.orders"),
  model("marts.inlined", { materialized: "ephemeral" }),
  model("marts.seasonal", { enabled: false }),
  model("marts.users_v2", {}, { name: "users", version: 2 }),
  model("marts.plans_v1", { latest_version_pointer: { alias: "plans_now" } }, { name: "plans", version: 1 }),
  model("mixed.joined"),
  node("seed", "marts.countries"),
  node("snapshot", "history.prices", {
    config: { snapshot_meta_column_names: { dbt_scd_id: "Version_Key" } },
  }),
  node("source", "mixed.events_*"),
  node("source", "raw.`Quoted`", { database: null }),
  node("source", "retired.feed", { config: { enabled: false } }),
  node("test", "marts.failures", { relation_name: '"shop"."marts"."failures"' }),
  node("test", "marts.unstored", { relation_name: null }),
  node("analysis", "marts.musing"),
];
const project = new ProjectRelations(manifestOf(nodes));
const former = new ProjectRelations(
  manifestOf([
    model("marts.was_table"),
    model("mixed.was_table"),
    model("marts.was_incremental", { materialized: "incremental" }),
    node("snapshot", "marts.was_snapshot"),
    node("source", "old_raw.was_source"),
  ]),
);
const facts = {
  project,
  configured: [table("marts.sentinel"), table("sunup.*")],
  history: {
    project: "shop",
    snapshot_columns: project.snapshotColumns,
    relations: Object.fromEntries(
      [...former.claims, ...project.claims].map((claim) => [
        relationKey(claim),
        { ...claim, last_seen_ms: 0 },
      ]),
    ),
  },
};

describe("what the manifest claims", () => {
  it.each([
    "marts.orders",
    "SHOP.Marts.ORDERS",
    "marts.seasonal",
    "marts.users",
    "marts.plans_now",
    "marts.countries",
    "history.prices",
    "mixed.events_20260131",
    "anywhere.raw.quoted",
    "retired.feed",
    "marts.failures",
  ])("includes %s", (place) => expect(project.has(table(place))).toBe(true));

  it.each([
    "marts.named_orders",
    "other.marts.orders",
    "marts.inlined",
    "marts.users_v1",
    "marts.unstored",
    "marts.musing",
  ])("leaves out %s", (place) => expect(project.has(table(place))).toBe(false));
});

describe("an orphan", () => {
  const configure = (settings = {}) =>
    cleanupSchema.parse({ orphans: { schemas: "marts", keep: ["manual_*", "marts.one?"], ...settings } })
      .orphans;

  it.each([
    [table("marts.was_table"), undefined],
    [table("marts.stranger"), undefined],
    [table("mixed.was_table"), undefined],
    [table("marts.Manual_rates"), "listed in keep"],
    [table("marts.one1"), "listed in keep"],
    [table("marts.sentinel"), "sunup.yml uses it"],
    [table("marts.was_incremental"), "it was materialized as incremental"],
    [table("marts.was_snapshot"), "it was a snapshot"],
    [table("old_raw.was_source"), "it was a source"],
    [table("marts.x", { columns: [{ name: "DBT_SCD_ID" }] }), "it has a snapshot's columns"],
    [table("marts.x", { columns: [{ name: "version_key" }] }), "it has a snapshot's columns"],
    [table("marts.orders__dbt_tmp093000123456"), "a running dbt may be using it"],
    [table("marts.orders__dbt_backup"), "a running dbt may be using it"],
    [table("marts_dbt_test__audit.not_null"), "dbt stores test failures here"],
    [table("raw.undeclared"), "this dbt target builds nothing in its schema"],
    [table("other.marts.orders"), "this dbt target builds nothing in its schema"],
    [table("mixed.undeclared"), "never seen in the dbt project, and its schema holds sources"],
  ])("%j is kept because %s", (orphan, reason) => {
    expect(whyKeepTable(orphan, facts, configure({ only_former_models: false }))).toBe(reason);
  });

  it("must have been dbt's, by default", () => {
    const config = configure();
    expect(whyKeepTable(table("marts.stranger"), facts, config)).toBe("never seen in the dbt project");
    expect(whyKeepTable(table("marts.was_table"), facts, config)).toBeUndefined();
  });

  it("may be a version pointer under any name, once a macro names those", () => {
    const withMacro = (id) => ({
      ...facts,
      project: new ProjectRelations(manifestOf(nodes, { macros: { [id]: {} } })),
    });
    const view = table("marts.users_latest", { kind: "view" });
    const macro = "generate_latest_version_pointer_alias";
    expect(whyKeepTable(view, withMacro(`macro.shop.${macro}`), configure())).toMatch("latest version");
    expect(
      whyKeepTable(view, withMacro(`macro.dbt.${macro}`), configure({ only_former_models: false })),
    ).toBeUndefined();
  });
});

describe("a schema", () => {
  it.each([
    "MARTS",
    "raw",
    "retired",
    "history",
    "marts_dbt_test__audit",
    "dbt_test__audit",
    "main",
    "sunup",
  ])("%s is in use", (schema) => expect(isSchemaInUse(schema, facts)).toBe(true));

  it.each([
    ["dbt_pr_1", [table("dbt_pr_1.orders"), table("dbt_pr_1.orders__dbt_tmp")], undefined],
    ["dbt_pr_1_dbt_test__audit", [], undefined],
    ["dbt_pr_demo", [], "listed in keep"],
    ["old_raw", [], "it held a source"],
    ["dbt_pr_2", [table("dbt_pr_2.f", { kind: "other" })], "it holds f: not a plain table or view"],
    [
      "dbt_pr_3",
      [table("dbt_pr_3.s", { columns: [{ name: "dbt_scd_id" }] })],
      "it holds s: it has a snapshot's columns",
    ],
  ])("%s is unused, and kept for the right reason", (schema, contents, reason) => {
    const config = cleanupSchema.parse({
      stale_schemas: { match: "dbt_pr_*", keep: "*_demo" },
    }).stale_schemas;
    expect(isSchemaInUse(schema, facts)).toBe(false);
    expect(whyKeepSchema({ database: "shop", schema }, contents, facts, config)).toBe(reason);
  });
});

it.each([
  [[0, 3000], undefined],
  [[0, 4000], "unused for 6s of 7s"],
  [[99_000], "unused for 0s of 7s"],
  [[0, undefined], "its age is unknown"],
  [[], "its age is unknown"],
])("takes the age from the latest of %j", (lastUsedMs, reason) => {
  expect(whyTooYoung(lastUsedMs, 10_000, { ms: 7000 })).toBe(reason);
});

it.each([
  [1, 3, 0.25, false],
  [2, 4, 0.25, true],
  [7, 100, 0.07, false],
  [8, 100, 0.07, true],
  [9, 9, 1, false],
])("holds %i of %i against a cap of %f", (due, total, share, isOver) => {
  expect(whyOverCap(due, total, share, "tables") !== undefined).toBe(isOver);
});

it.each([
  [{ orphans: { schemas: [] } }, "must name a schema"],
  [{ orphans: { schemas: "marts, staging" } }, "one per list item"],
  [{ orphans: { schemas: "marts*" } }, "no wildcard"],
  [{ orphans: { schemas: "marts", max_share: 25 } }, "with the sign"],
  [{ orphans: { schemas: "marts", older_than: 7 } }, "not a duration"],
  [{ stale_schemas: { match: "*" } }, "almost any schema"],
  [{ stale_schemas: { match: "dbt_pr_%" } }, "with * for any text"],
  [{ stale_schemas: { match: "shop.dbt_pr_*" } }, "Put its project in database"],
])("refuses %j", (config, message) => {
  expect(cleanupSchema.safeParse(config).error?.issues[0]?.message).toContain(message);
});
