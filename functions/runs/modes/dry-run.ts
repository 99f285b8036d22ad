import { join } from "node:path";
import type { Gate } from "../../config/waits.ts";
import { eventLine } from "../../dbt/event-line.ts";
import { readManifest } from "../../dbt/manifest.ts";
import { readRunResults, writeStateDir } from "../../dbt/run-results.ts";
import type { Dbt, DbtCommand, DbtExit, DbtIo } from "../../ports/dbt.ts";
import type { Probe } from "../../ports/warehouse.ts";

/** A dbt that reads the project and the warehouse, and writes to neither. */
export function compileOnly(dbt: Dbt): Dbt {
  async function checkFreshness(command: DbtCommand, io: DbtIo): Promise<DbtExit> {
    const parsed = await dbt.run({ kind: "parse" }, io);
    if (parsed.code !== 0) return parsed;
    // Freshness would run the project's hooks, which may write.
    const { nodes } = await readManifest(join(io.targetPath, "manifest.json"));
    return Object.values(nodes).some((node) => node.resource_type === "operation")
      ? parsed
      : dbt.run(command, io);
  }

  async function compile(stateDir: string, io: DbtIo): Promise<DbtExit> {
    const wanted = await readRunResults(stateDir);
    // A unit test can't be compiled until the tables that it mocks exist.
    const unitTests = wanted?.results.filter((row) => row.unique_id.startsWith("unit_test.")) ?? [];
    if (wanted)
      await writeStateDir(stateDir, {
        ...wanted,
        results: wanted.results.filter((row) => !unitTests.includes(row)),
      });
    const exit = await dbt.run({ kind: "compile", stateDir }, io);
    for (const { unique_id } of exit.code === 0 ? unitTests : []) {
      await io.onLine(
        eventLine("NodeFinished", { node_info: { unique_id }, run_result: { status: "no-op" } }),
      );
    }
    return exit;
  }

  return {
    projectPath: dbt.projectPath,
    run(command, io) {
      switch (command.kind) {
        case "freshness":
          return checkFreshness(command, io);
        case "build":
        case "retry":
          return compile(command.stateDir, io);
        case "custom":
          return dbt.run({ kind: "parse" }, io);
        default:
          return dbt.run(command, io);
      }
    },
  };
}

/** An unready source is reported and passed. A check that fails is final, since proving credentials is the point. */
export function withoutWaiting(probe: (wait: Gate) => Promise<Probe>): (wait: Gate) => Promise<Probe> {
  return async (wait) => {
    const found = await probe(wait);
    if (found.state === "not-ready")
      return { state: "ready", detail: `not ready, so a real run would wait: ${found.detail}` };
    return { ...found, final: found.state === "unknown" };
  };
}
