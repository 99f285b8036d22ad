// The stores in test/fixtures/release-0.1.0/, whose README says what happened in each.
import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { brotliDecompressSync } from "node:zlib";
import { onTestFinished } from "vitest";
import { DbtProject, REPOSITORY } from "./dbt-project.ts";

const FOLDER = join(REPOSITORY, "test", "fixtures", "release-0.1.0");

export const FIXTURES = ["failed-night", "degraded-night", "backfill", "manual-dbt", "drift-check"] as const;
export type Fixture = (typeof FIXTURES)[number];

function unpack(fixture: Fixture, file: string) {
  return JSON.parse(brotliDecompressSync(readFileSync(join(FOLDER, fixture, file))).toString());
}

/** The text under each key. */
export const frozenStore = (fixture: Fixture): Record<string, string> => unpack(fixture, "store.json.br");

/** The JSON that the release printed for each command line. */
export const frozenOutput = (fixture: Fixture): Record<string, object> => unpack(fixture, "printed.json.br");

/** The project, store and warehouse as the release left them, except that `builds()` counts from now. */
export async function restoreFixture(fixture: Fixture): Promise<DbtProject> {
  const project = new DbtProject({ files: {} });
  onTestFinished(() => project.remove());
  rmSync(project.dir, { recursive: true });
  cpSync(join(FOLDER, "project"), project.dir, { recursive: true });
  for (const [key, text] of Object.entries(frozenStore(fixture))) project.write({ [`.sunup/${key}`]: text });
  await project.query(
    `${readFileSync(join(FOLDER, fixture, "warehouse.sql"), "utf8")} delete from probe.builds`,
  );
  return project;
}

/** The models and tests that dbt has run since the fixture was restored, by run date. A repeat is listed twice. */
export function nodesRunSince(project: DbtProject, fixture: Fixture): Record<string, string[]> {
  const frozen = frozenStore(fixture);
  const nodes: Record<string, string[]> = {};
  for (const path of project.paths()) {
    const [, key, date] =
      /^\.sunup\/(artifacts\/[^/]+\/(.{10})T.+\/invocations\/.+\/run_results\.json)$/.exec(path) ?? [];
    if (!key || frozen[key] === project.read(path)) continue;
    const names = JSON.parse(project.read(path)).results.map(({ unique_id }) => unique_id.split(".")[2]);
    nodes[date] = [...(nodes[date] ?? []), ...names].sort();
  }
  return nodes;
}
