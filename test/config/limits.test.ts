// The table of limits in docs/reference/limits.md, and those of its rows that no other test reaches.

import { mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { MAX_MESSAGE_BYTES } from "../../functions/commands/dispatch.ts";
import { retrySchema } from "../../functions/config/retry.ts";
import { MAX_POLL_STEPS, STEPS_PER_POLL } from "../../functions/config/waits.ts";
import { MAX_YAML_BYTES } from "../../functions/config/yaml-file.ts";
import { MAX_CATCH_UP_DAYS } from "../../functions/dbt/dates/windows.ts";
import { listFailures, MAX_BUILDS } from "../../functions/dbt/failures.ts";
import { foldLedger } from "../../functions/dbt/ledger.ts";
import { MAX_MANIFEST_BYTES, readManifest } from "../../functions/dbt/manifest.ts";
import { MAX_LINE_LENGTH } from "../../functions/dbt/process/lines.ts";
import { MAX_LOG_MESSAGE_LENGTH } from "../../functions/dbt/process/logs.ts";
import { formatNumber } from "../../functions/lib/text.ts";
import { datesBetween, MAX_BACKFILL_DATES } from "../../functions/runs/backfill.ts";
import { virtualPipeline } from "../support/virtual-pipeline.ts";

const KB = 1024;
const MB = 1024 * KB;

test.each([
  ["`sunup.yml`", `${MAX_YAML_BYTES / KB} KB`],
  ["Polls in one run, at worst", formatNumber(Math.floor(MAX_POLL_STEPS / STEPS_PER_POLL))],
  ["A command, with its scenario", `${MAX_MESSAGE_BYTES / KB} KB`],
  ["A backfill", `${MAX_BACKFILL_DATES} dates`],
  ["Microbatches that a run makes up for", `${MAX_CATCH_UP_DAYS} days`],
  ["A request to the site", `${MAX_MESSAGE_BYTES / KB} KB`],
  ["dbt's manifest", `${MAX_MANIFEST_BYTES / MB} MB`],
  ["A line of dbt's output", `${MAX_LINE_LENGTH / MB} MB`],
  ["A message in the log", `${MAX_LOG_MESSAGE_LENGTH / KB} KB`],
  ["dbt builds in one attempt", MAX_BUILDS],
])("the docs give the limit that is enforced for: %s", (input, limit) => {
  expect(readFileSync("docs/reference/limits.md", "utf8")).toContain(`| ${input} | ${limit} |`);
});

test("a manifest past the limit is refused unread", async () => {
  const folder = mkdtempSync(join(tmpdir(), "sunup-manifest-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const path = join(folder, "manifest.json");
  writeFileSync(path, "");
  truncateSync(path, 400 * MB + 1);
  await expect(readManifest(path)).rejects.toThrow("larger than the limit of 400 MB");
});

test("an overlong message is cut in the log, and the night goes on", async () => {
  const pipeline = virtualPipeline({ scenario: { models: { a: [] } } });
  const { dbt } = pipeline.platform;
  pipeline.platform.dbt = (workspace) => ({
    projectPath: "simulated",
    async run(command, io) {
      if (command.kind === "build") await io.onLine("x".repeat(100 * KB));
      return dbt(workspace).run(command, io);
    },
  });
  await pipeline.run();
  const long = pipeline.logs.filter(({ message }) => message.startsWith("xxx"));
  expect(long.map(({ message }) => [message.length, message.at(-1)])).toEqual([[64 * KB, "…"]]);
  expect((await pipeline.status()).status).toBe("succeeded");
});

test("a backfill takes 200 dates and no more", () => {
  expect(datesBetween("2026-01-01", "2026-07-19")).toHaveLength(200);
  expect(() => datesBetween("2026-01-01", "2026-07-20")).toThrow("201 dates, past the limit of 200");
});

test("an attempt ends after 200 builds", () => {
  const failuresAfter = (builds) =>
    listFailures({ planned: [], graph: {} } as never, { ...foldLedger([]), builds }, retrySchema.parse({}));
  expect(failuresAfter(199)).toEqual([]);
  expect(failuresAfter(200)).toMatchObject([{ reason: "too many builds", state: "final" }]);
});
