// De-duplication and both clean-ups, on whichever real warehouse the caller starts.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeEach, describe, expect, it } from "vitest";
import { FileStore } from "../../../cli/local/file-store.ts";
import { awsCostsSchema } from "../../../functions/config/steps/aws-costs.ts";
import { cleanupSchema } from "../../../functions/config/steps/cleanup.ts";
import { prepareDedupe } from "../../../functions/features/aws-costs/dedupe.ts";
import {
  describeFindings,
  dropCandidates,
  prepareCleanup,
} from "../../../functions/features/cleanup/cleanup.ts";
import { surveyOrphans, surveyStaleSchemas } from "../../../functions/features/cleanup/survey.ts";
import { WarehouseError } from "../../../functions/ports/warehouse.ts";
import type { TestWarehouse } from "../../support/warehouses.ts";
import { manifestOf, model, node } from "./manifests.ts";

const DAY_MS = 86_400_000;

export function onWarehouse(current: () => TestWarehouse) {
  const ask = (sql) => current().warehouse.query({ sql, purpose: "test" });
  const namesIn = async (schema) =>
    (await current().warehouse.catalog.listContents({ database: "shop", schema })).map(({ name }) => name);
  async function create(schema, ...tables) {
    await current().createSchema(schema);
    if (tables.length > 0)
      await current().run(...tables.map((name) => `CREATE TABLE ${schema}.${name} AS SELECT 1 AS id`));
  }
  const overriding = (object, members) => Object.assign(Object.create(object), members);
  const replacing = (methods) =>
    overriding(current().warehouse, { catalog: overriding(current().warehouse.catalog, methods) });

  let store: FileStore;
  beforeEach(() => {
    const folder = mkdtempSync(join(tmpdir(), "sunup-store-"));
    store = new FileStore(folder);
    return () => rmSync(folder, { recursive: true });
  });

  /** The clean-up of a night that many days from now. */
  async function night(day, manifest, settings, { mode = "drop", warehouse = current().warehouse } = {}) {
    const { orphans, stale_schemas, dbt_project } = cleanupSchema.parse(settings);
    const time = { run: `night ${day}`, nowMs: Date.now() + day * DAY_MS };
    const cleanupContext = await prepareCleanup({
      store,
      step: "cleanup",
      ...time,
      warehouse,
      manifest,
      configured: [],
      code: async () => ({ manifest, compiled: new Map(), vars: [], envs: [] }),
      confirmedProjectName: dbt_project,
    });
    const survey = orphans
      ? await surveyOrphans(cleanupContext, orphans)
      : await surveyStaleSchemas(cleanupContext, stale_schemas);
    const effect = async (_, act) => mode === "drop" && act().then(() => true);
    const { signal } = new AbortController();
    const report = await dropCandidates(warehouse.catalog, survey, {
      drop: mode !== "report",
      effect,
      signal,
    });
    return { ...report, detail: describeFindings(report.findings, "candidate", "") };
  }

  describe("de-duplication", () => {
    const config = (table, settings = {}) =>
      awsCostsSchema.parse({ table, delivery_column: "loaded_at", ...settings });
    const line = (payer, month, loaded, usageDay, cost) =>
      `SELECT '${payer}' AS bill_PayerAccountId, TIMESTAMP '${month}-01 00:00:00' AS bill_billing_period_start_date,
        TIMESTAMP '${month}-${usageDay} 00:00:00' AS line_item_usage_start_date,
        TIMESTAMP '2026-01-${loaded} 08:00:00.123456' AS loaded_at, ${cost} AS cost`;
    const lines = [
      line("111", "2025-12", "02", "31", 1000),
      line("111", "2026-01", "02", "01", 5),
      line("111", "2026-01", "02", "01", 70),
      // Twin charges are both real, and the line that cost 70 was withdrawn.
      line("111", "2026-01", "03", "01", 5),
      line("111", "2026-01", "03", "02", 10),
      line("111", "2026-01", "03", "02", 10),
      line("222", "2026-01", "02", "01", 300),
    ];

    it("keeps each payer's and period's newest delivery, and nothing is left to do", async () => {
      await create("aws");
      await current().run(`CREATE TABLE aws.cur AS ${lines.join(" UNION ALL ")}`);
      const dedupe = await prepareDedupe(current().warehouse, config("aws.cur"));
      expect(dedupe).toMatchObject({
        periods: 3,
        refusals: [],
        warnings: [],
        remove: [{ rows: 2, firstDay: "2026-01-01" }],
      });
      await current().run(`INSERT INTO aws.cur ${line("111", "2026-01", "04", "01", 20_000)}`);
      expect(await dedupe.apply()).toBe(2);
      expect(await ask("SELECT COUNT(*) AS n, SUM(cost) AS cost FROM aws.cur")).toEqual([
        { n: 6, cost: 21_325 },
      ]);

      const again = await prepareDedupe(current().warehouse, config("aws.cur"));
      expect(again.warnings).toEqual([expect.stringContaining("is incomplete, as it has 1 row against 3")]);
      expect(await again.apply()).toBe(0);
    });

    it("refuses a table with no delivery marker", async () => {
      await create("aws_unmarked", "cur");
      await expect(prepareDedupe(current().warehouse, config("aws_unmarked.cur"))).rejects.toThrow(
        "aws_costs.delivery_column: aws_unmarked.cur has no column loaded_at. Nothing was removed.",
      );
    });

    it("takes what the table holds as text, not as SQL", async () => {
      await create("aws_odd");
      const payer = "CONCAT('x', CHR(39), ' OR TRUE --', CHR(92))";
      await current().run(`CREATE TABLE aws_odd.cur AS SELECT ${payer} AS payer, 1 AS month, 1 AS batch
        UNION ALL SELECT ${payer}, 1, 2 UNION ALL SELECT 'x', 1, 1`);
      const columns = { payer_column: "Payer", period_column: "month", delivery_column: "batch" };
      expect(await (await prepareDedupe(current().warehouse, config("aws_odd.cur", columns))).apply()).toBe(
        1,
      );
      expect(await ask("SELECT batch FROM aws_odd.cur ORDER BY payer")).toEqual([{ batch: 1 }, { batch: 2 }]);
    });
  });

  describe("orphaned tables", () => {
    it("names them at once, and drops those that have aged and can be built again", async () => {
      await create("marts", "orders", "feed", "seasonal", "removed", "removed_later", "events");
      await create("unlisted", "stray");
      await current().run(
        "CREATE VIEW marts.old_view AS SELECT 1 AS id",
        "CREATE TABLE marts.prices AS SELECT 'a' AS dbt_scd_id",
      );
      const lasting = [
        model("marts.Orders"),
        node("source", "marts.feed"),
        model("marts.seasonal", { enabled: false }),
      ];
      const leaving = [
        model("marts.removed"),
        model("marts.old_view"),
        model("marts.events", { materialized: "incremental" }),
      ];
      const later = model("marts.removed_later");
      const settings = { orphans: { schemas: ["marts", "shop.marts", "mart"] } };

      await night(0, manifestOf([...lasting, ...leaving, later]), settings);
      await night(0, manifestOf([...lasting, model("marts.events")]), settings);
      const first = await night(1, manifestOf([...lasting, later]), settings);
      expect(first.findings.map(({ name, fate }) => `${name} ${fate}`)).toEqual(
        ["events", "old_view", "prices", "removed"].map((name) => `marts.${name} kept`),
      );
      expect(first.warnings).toEqual([
        "cleanup.orphans.schemas: shop has no schema mart. Did you mean marts?",
      ]);
      await night(8, manifestOf([...lasting, later]), settings, { mode: "report" });

      const tonight = manifestOf(lasting);
      expect((await night(9, tonight, settings, { mode: "report" })).detail).toContain(
        "Due, once drop is true: marts.old_view, marts.removed.",
      );
      expect((await night(9, tonight, settings, { mode: "rehearse" })).detail).toContain(
        "Would drop: marts.old_view, marts.removed.",
      );
      expect(await namesIn("marts")).toHaveLength(8);

      const { detail, problems } = await night(9, tonight, settings);
      expect(problems).toEqual([]);
      expect(detail).toContain(
        "5 candidates. Dropped: marts.old_view, marts.removed. Kept: marts.events (it was materialized as incremental)",
      );
      expect(await namesIn("marts")).toEqual([
        "events",
        "feed",
        "orders",
        "prices",
        "removed_later",
        "seasonal",
      ]);
      expect(await namesIn("unlisted")).toEqual(["stray"]);
    });

    it("drops nothing past the cap, after a failed listing, or on the word of a wrong manifest", async () => {
      await create("capped", "live", "a", "b");
      await create("second", "live", "c");
      const nodes = [model("capped.live"), model("second.live")];
      const manifest = manifestOf(nodes);
      const orphans = { schemas: ["second", "capped"], max_share: "100%", only_former_models: false };
      await night(0, manifest, { orphans });

      expect((await night(30, manifest, { orphans: { ...orphans, max_share: "25%" } })).problems).toEqual([
        expect.stringContaining("2 of 3 tables in capped are due, which is over the max_share of 25%."),
      ]);
      const denied = new WarehouseError("other", "Access Denied");
      const listContents = async (ref) =>
        ref.schema === "capped" ? Promise.reject(denied) : current().warehouse.catalog.listContents(ref);
      await expect(night(30, manifest, { orphans }, { warehouse: replacing({ listContents }) })).rejects.toBe(
        denied,
      );
      await expect(night(30, manifestOf([]), { orphans })).rejects.toThrow("no models");
      const renamed = manifestOf(nodes, { metadata: { project_name: "store" } });
      await expect(night(30, renamed, { orphans })).rejects.toThrow("is now store, not shop");
      expect((await night(40, manifestOf([model("dev.live")]), { orphans })).detail).not.toContain("Dropped");
      expect([await namesIn("capped"), await namesIn("second")]).toEqual([
        ["a", "b", "live"],
        ["c", "live"],
      ]);

      const dropTable = async (table) =>
        table.name === "a" ? Promise.reject(denied) : current().warehouse.catalog.dropTable(table);
      const last = await night(
        41,
        renamed,
        { orphans, dbt_project: "store" },
        { warehouse: replacing({ dropTable }) },
      );
      expect(last.detail).toBe(
        "3 candidates. Dropped: second.c, capped.b. Not dropped: capped.a (the drop failed).",
      );
      expect(last.problems).toEqual(["Could not drop capped.a. Access Denied"]);
    });
  });

  describe("views outside dbt", () => {
    it("keep what they read, through other orphans too, and all stays when they can't be listed", async () => {
      await create("viewed", "live", "direct", "indirect", "unread");
      await create("bi");
      await create("tmp_viewed", "t");
      await current().run(
        "CREATE VIEW viewed.between_them AS SELECT * FROM viewed.indirect",
        "CREATE VIEW viewed.gone_too AS SELECT * FROM viewed.unread",
        "CREATE VIEW bi.report AS SELECT a.id FROM viewed.direct AS a, viewed.between_them AS b, tmp_viewed.t AS c",
      );
      const names = ["live", "direct", "indirect", "unread", "between_them", "gone_too"];
      const settings = { orphans: { schemas: "viewed", max_share: "100%" } };
      const tonight = manifestOf([model("viewed.live")]);
      await night(0, manifestOf(names.map((name) => model(`viewed.${name}`))), settings);
      await night(1, tonight, settings);

      const listDefinitions = () => Promise.reject(new WarehouseError("other", "Access Denied"));
      const blind = await night(50, tonight, settings, { warehouse: replacing({ listDefinitions }) });
      expect(blind.warnings).toEqual([expect.stringContaining("Access Denied")]);
      expect(await namesIn("viewed")).toHaveLength(6);
      expect((await night(50, tonight, settings)).detail).toContain("viewed.direct (bi.report reads it)");
      expect(await namesIn("viewed")).toEqual(["between_them", "direct", "indirect", "live"]);

      const stale = { stale_schemas: { match: "tmp_*" } };
      await night(51, tonight, stale);
      expect((await night(70, tonight, stale)).detail).toContain("tmp_viewed (bi.report reads it)");

      await current().run("CREATE TABLE viewed.unread AS SELECT 2 AS id");
      expect((await night(71, tonight, settings)).detail).toContain(
        "viewed.unread (never seen in the dbt project)",
      );
    });
  });

  describe("stale schemas", () => {
    it("drops those that match, have aged, and hold nothing irreplaceable", async () => {
      await create("pr_1", "orders", "users");
      await create("pr_2");
      await create("pr_3", "orders");
      await create("pr_live", "orders");
      await create("vacated", "orders");
      await current().run(
        "CREATE VIEW pr_1.recent AS SELECT * FROM pr_1.orders",
        "CREATE TABLE pr_3.prices AS SELECT 'a' AS dbt_scd_id",
      );
      const manifest = manifestOf([model("pr_live.orders")]);
      const settings = { stale_schemas: { match: "pr_*" } };

      const first = await night(0, manifestOf([model("pr_live.orders"), model("vacated.orders")]), settings);
      expect(first.findings.map(({ name, fate }) => `${name} ${fate}`)).toEqual([
        "pr_1 kept",
        "pr_2 kept",
        "pr_3 kept",
      ]);
      expect((await night(13, manifest, settings)).detail).toMatch(/pr_1 \(unused for 13d of 14d\)/);
      expect(
        (await night(15, manifest, { stale_schemas: { match: "pr_*", max_share: "1%" } })).problems,
      ).toHaveLength(1);
      expect((await night(15, manifest, settings)).detail).toBe(
        "4 candidates. Dropped: pr_1, pr_2. Kept: pr_3 (it holds prices: it has a snapshot's columns), " +
          "vacated (dbt no longer builds in it, but it is not in match).",
      );
      const left = await current().warehouse.catalog.listSchemas("shop");
      expect(left.filter((schema) => /^(pr_|vacated)/.test(schema))).toEqual(["pr_3", "pr_live", "vacated"]);
      expect(await namesIn("pr_3")).toEqual(["orders", "prices"]);
    });

    it("spares a table that is created while it drops", async () => {
      await create("ci_1", "old");
      const manifest = manifestOf([model("marts.orders")]);
      const settings = { stale_schemas: { match: "ci_*" } };
      await night(0, manifest, settings);
      const dropTable = async (table) => {
        await current().warehouse.catalog.dropTable(table);
        await current().run("CREATE TABLE ci_1.fresh AS SELECT 1 AS id");
      };
      const { problems } = await night(15, manifest, settings, { warehouse: replacing({ dropTable }) });
      expect(problems).toEqual([expect.stringContaining("Could not drop ci_1.")]);
      expect(await namesIn("ci_1")).toEqual(["fresh"]);
    });
  });

  return { create, namesIn, night };
}
