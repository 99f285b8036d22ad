// Speaks dbt's event stream and writes its manifest, so that a simulation runs all of sunup's own code.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Selection } from "../config/dbt.ts";
import { eventLine } from "../dbt/event-line.ts";
import { Graph } from "../dbt/graph.ts";
import { graphOf, type Manifest } from "../dbt/manifest.ts";
import { readRunResults } from "../dbt/run-results.ts";
import type { Clock } from "../ports/clock.ts";
import type { Dbt, DbtExit, DbtIo } from "../ports/dbt.ts";
import type { Scenario } from "./scenario.ts";

/** Counts one more try of something, and returns the total. */
export type CountTry = (subject: string) => Promise<number>;

interface SimulatedDbtOptions {
  scenario: Scenario;
  clock: Clock;
  countTry: CountTry;
  /** This selection stands for nothing, or it would take every node from the main build. */
  monitoring?: Selection;
  manifest(): Manifest;
}

const MODEL_MS = 60_000;
const exit = (code: number): DbtExit => ({ code, signal: null });

export function simulatedDbt(simulation: SimulatedDbtOptions): Dbt {
  const { scenario } = simulation;
  return {
    projectPath: "simulated",
    async run(command, io) {
      const write = (name: string, content: unknown): Promise<void> =>
        writeFile(join(io.targetPath, name), JSON.stringify(content));
      if (scenario.parse_error) {
        await io.onLine(
          eventLine("MainEncounteredError", { exc: scenario.parse_error }, scenario.parse_error, "error"),
        );
        return exit(2);
      }
      const manifest = simulation.manifest();
      const graph = new Graph(graphOf(manifest));
      await write("manifest.json", manifest);

      if (command.kind === "freshness") {
        const { exclude = [] } = command.selection;
        const ids = Object.keys(manifest.sources ?? {}).filter(
          (id) => !exclude.includes(`source:${graph.nameOf(id)}`),
        );
        const results = ids.map((id) => {
          const isStale = scenario.stale_sources.includes(graph.nameOf(id));
          return {
            unique_id: id,
            status: isStale ? "error" : "pass",
            max_loaded_at_time_ago_in_s: isStale ? 259_200 : 3600,
          };
        });
        await write("sources.json", { results });
      } else if (
        command.kind === "list" &&
        !command.stateDir &&
        command.selection !== simulation.monitoring
      ) {
        // The user's selection names nodes of their own project, so here it stands for everything.
        for (const unique_id of Object.keys(manifest.nodes))
          await io.onLine(eventLine("PrintEvent", {}, JSON.stringify({ unique_id })));
      } else if (command.kind === "docs") {
        await write("catalog.json", { nodes: {}, sources: {} });
        await write("static_index.html", "A simulation has no docs.");
      } else if (command.kind === "build") {
        const ids = (await readRunResults(command.stateDir))?.results.map((row) => row.unique_id) ?? [];
        return build(simulation, graph, ids, io);
      }
      return exit(0);
    },
  };
}

async function build(
  { scenario, clock, countTry }: SimulatedDbtOptions,
  graph: Graph,
  ids: string[],
  io: DbtIo,
): Promise<DbtExit> {
  const failed: string[] = [];
  // A node has more ancestors than any of its parents, so this is an order that dbt could take.
  const depth = new Map(ids.map((id) => [id, graph.withAncestors([id]).size]));
  for (const id of ids.toSorted((a, b) => Number(depth.get(a)) - Number(depth.get(b)))) {
    const name = graph.nameOf(id);
    const finish = async (status: string, message?: string): Promise<void> => {
      const run_result = {
        status,
        message,
        thread: "Thread-1",
        execution_time: status === "skipped" ? 0 : MODEL_MS / 1000,
      };
      const line = [`${status.toUpperCase()} ${name}`, message].filter(Boolean).join(": ");
      await io.onLine(
        eventLine(
          "NodeFinished",
          { node_info: { unique_id: id }, run_result },
          line,
          message ? "error" : "info",
        ),
      );
    };
    if (graph.withBlocked(failed).has(id)) {
      await finish("skipped");
      continue;
    }
    await io.onLine(eventLine("NodeStart", { node_info: { unique_id: id } }));
    await clock.sleep(MODEL_MS);
    const failure = scenario.failures.find(({ model }) => model === name);
    const fails = failure && (await countTry(`model-${name}`)) <= (failure.times ?? Infinity);
    if (io.signal.aborted || (fails && failure.kills_dbt)) return { code: null, signal: "SIGKILL" };
    if (fails) failed.push(id);
    await (fails ? finish("error", failure.error) : finish("success"));
  }
  await io.onLine(eventLine("CommandCompleted", {}));
  return exit(failed.length > 0 ? 1 : 0);
}
