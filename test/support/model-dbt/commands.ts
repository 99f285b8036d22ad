// A model of dbt 1.11 on DuckDB: it takes dbt's command line, reads the project's files and runs real SQL.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { DbtExit } from "../../../functions/ports/dbt.ts";
import { NotModelledError, parseArguments } from "./arguments.ts";
import { Builder, errorText, isFailure } from "./build.ts";
import { type Database, withDatabase } from "./database.ts";
import { InterruptedError, KilledError, ModelInvocation, type ProcessSetting } from "./invocation.ts";
import { CompilationError } from "./jinja.ts";
import { DBT_VERSION, type Json } from "./manifest-shapes.ts";
import { ParsedProject } from "./parse.ts";
import { readState, select } from "./select.ts";

const PARSE_CACHE = "partial_parse.msgpack";
const PERIOD_SECONDS = { minute: 60, hour: 3600, day: 86_400 };
/** The types that each command builds. */
const BUILDS = {
  build: ["model", "seed", "snapshot", "test", "exposure"],
  ...{ run: ["model"], seed: ["seed"], snapshot: ["snapshot"], test: ["test"] },
};

export async function runModelDbt(argv: string[], setting: ProcessSetting): Promise<DbtExit> {
  const invocation = new ModelInvocation(parseArguments(argv), setting);
  let code = 2;
  await invocation.emit("MainReportVersion", "info", `Running with dbt=${DBT_VERSION}`);
  try {
    code = (await carryOut(invocation)) ? 0 : 1;
  } catch (error) {
    if (error instanceof KilledError) return { code: null, signal: "SIGKILL" };
    if (error instanceof InterruptedError) await invocation.emit("MainKeyboardInterrupt", "info", "ctrl-c");
    else if (error instanceof CompilationError) {
      const exc = `Compilation Error ${error.message}`.replace(" \n", "\n");
      await invocation.emit("MainEncounteredError", "error", `Encountered an error:\n${exc}`, { exc });
    } else throw error;
  }
  const command = `dbt ${invocation.args.which}`;
  await invocation.emit("CommandCompleted", "debug", `Command \`${command}\` ended`, {
    command,
    success: code === 0,
  });
  return { code, signal: null };
}

function parseProject(invocation: ModelInvocation): ParsedProject {
  const { args, setting, targetPath, startedMs } = invocation;
  const path = join(targetPath, PARSE_CACHE);
  const cache =
    args.partial_parse !== false && existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
  const project = new ParsedProject(args, setting.cwd, setting.env, startedMs, cache);
  invocation.write(PARSE_CACHE, project.cache);
  return project;
}

/** Whether all went well. */
async function carryOut(invocation: ModelInvocation): Promise<boolean> {
  if (invocation.args.which === "deps") return true;
  const previous =
    invocation.args.which === "retry" ? readState(invocation.args, "run_results.json") : undefined;
  if (previous) {
    const { project_dir, profiles_dir, vars } = invocation.args;
    invocation.args = {
      ...previous.args,
      project_dir,
      profiles_dir,
      ...(Object.keys(vars).length > 0 && { vars }),
    };
  }
  const { args } = invocation;
  const project = parseProject(invocation);
  if (args.compile !== false) invocation.writeManifest(project);
  if (args.which === "parse") return true;

  const retried = previous?.results.filter(
    (row: Json) => isFailure(row) && !row.unique_id.startsWith("operation."),
  );
  const { ids, unmatched } = retried
    ? { ids: retried.map(({ unique_id }: Json) => unique_id), unmatched: [] }
    : select(project, args);
  const gone = ids.find((id: string) => !project.get(id));
  if (gone)
    throw new CompilationError(`\n  Couldn't find model '${gone}' - does it exist or is it disabled?`);
  for (const spec_raw of unmatched) {
    const text = `The selection criterion '${spec_raw}' does not match any enabled nodes`;
    await invocation.emit("NoNodesForSelectionCriteria", "warn", text, { spec_raw });
  }
  if (args.which === "list") {
    for (const unique_id of ids.toSorted()) {
      const msg = `{"unique_id": ${JSON.stringify(unique_id)}}`;
      await invocation.emit("PrintEvent", "info", msg, { msg });
    }
    return true;
  }
  return withDatabase(project.databasePath, async (database) => {
    const builder = new Builder(invocation, project, database);
    if (args.which === "freshness") return checkFreshness(invocation, project, database, builder, ids);
    if (args.which === "generate") await writeDocs(invocation, project, database);
    if (args.compile === false) return true;
    if (["compile", "generate"].includes(args.which)) {
      await builder.compile(ids);
      invocation.writeResults("run_results.json", builder.results);
    } else await build(invocation, builder, ids, retried);
    invocation.writeManifest(project);
    return !builder.results.some(isFailure);
  });
}

async function build(invocation: ModelInvocation, builder: Builder, selected: string[], retried?: Json[]) {
  const types = BUILDS[invocation.args.which];
  if (!types) throw new NotModelledError(`The model of dbt has no command ${invocation.args.which}.`);
  const ids = selected.filter((id) => types.includes(id.split(".")[0]));
  try {
    if (ids.length === 0) await invocation.emit("NothingToDo", "warn", "Nothing to do.");
    else {
      await invocation.emit("ConcurrencyLine", "info", "Concurrency: 1 threads", { node_count: ids.length });
      await builder.build(ids, retried);
    }
  } catch (error) {
    if (error instanceof InterruptedError) invocation.writeResults("run_results.json", builder.results);
    throw error;
  }
  invocation.writeResults("run_results.json", builder.results);
  for (const { status, message } of builder.results)
    if (["error", "fail"].includes(status))
      await invocation.emit("RunResultError", "error", message, { msg: message });
}

/** As in dbt, a source whose query fails is left out of sources.json. */
async function checkFreshness(
  invocation: ModelInvocation,
  project: ParsedProject,
  database: Database,
  builder: Builder,
  ids: string[],
): Promise<boolean> {
  const hasRule = ({ freshness, loaded_at_field }: Json = {}): boolean =>
    loaded_at_field && (freshness.warn_after.count || freshness.error_after.count);
  const sources = ids.map((id) => project.sources[id]).filter(hasRule);
  const runsHooks =
    sources.length > 0 && project.settings.flags?.source_freshness_run_project_hooks !== false;
  const results: Json[] = [];
  if (sources.length === 0) await invocation.emit("NothingToDo", "warn", "Nothing to do.");
  if (runsHooks) await builder.runHooks("on-run-start");
  for (const source of sources) {
    const { unique_id, freshness, loaded_at_field, relation_name, source_name, name } = source;
    const node_info = { unique_id, resource_type: "source", node_name: name };
    await invocation.emit("NodeStart", "debug", `Began running node ${unique_id}`, { node_info });
    const run_result = { status: "runtime error", message: "" };
    try {
      const [{ ms }] = await database.query(
        `select epoch_ms(max(${loaded_at_field})::timestamptz) as ms from ${relation_name} where ${freshness.filter ?? true}`,
      );
      const loaded = new Date((ms as number | null) ?? "0001-01-01T00:00:00Z");
      const age = (invocation.setting.clock.nowMs() - loaded.getTime()) / 1000;
      const isPast = ({ count, period }: Json): boolean =>
        count !== null && age > count * PERIOD_SECONDS[period];
      run_result.status = isPast(freshness.error_after)
        ? "error"
        : isPast(freshness.warn_after)
          ? "warn"
          : "pass";
      results.push({
        ...{
          unique_id,
          status: run_result.status,
          max_loaded_at: loaded.toISOString().replace(".000Z", "+00:00"),
        },
        ...{ snapshotted_at: invocation.now(), max_loaded_at_time_ago_in_s: age, criteria: freshness },
        ...{
          adapter_response: { _message: "OK" },
          timing: [],
          thread_id: "Thread-1 (worker)",
          execution_time: 0,
        },
      });
    } catch (error) {
      run_result.message = errorText(source, error);
    }
    const { status } = run_result;
    const level = { pass: "info", warn: "warn" }[status] ?? "error";
    const text = `${status.toUpperCase()} freshness of ${source_name}.${name}`;
    await invocation.emit("LogFreshnessResult", level, text, {
      node_info,
      status,
      source_name,
      table_name: name,
    });
    await invocation.emit("NodeFinished", "debug", `Finished running node ${unique_id}`, {
      node_info,
      run_result,
    });
  }
  if (runsHooks) await builder.runHooks("on-run-end");
  invocation.writeResults("sources.json", results);
  invocation.writeManifest(project);
  return results.length === sources.length && ![...results, ...builder.results].some(isFailure);
}

async function writeDocs(
  invocation: ModelInvocation,
  project: ParsedProject,
  database: Database,
): Promise<void> {
  const all = await database.query("select * from duckdb_columns() where not internal");
  const catalogOf = (nodes: Json): Json =>
    Object.fromEntries(
      Object.values(nodes).flatMap(
        ({ unique_id, database, schema, alias, identifier: name = alias, config }) => {
          const columns = all
            .filter(({ schema_name, table_name }) => schema_name === schema && table_name === name)
            .map(({ column_name: name, data_type: type, column_index: index }) => [
              name,
              { name, type, index },
            ]);
          const metadata = {
            database,
            schema,
            name,
            type: config.materialized === "view" ? "VIEW" : "BASE TABLE",
          };
          const entry = { unique_id, metadata, columns: Object.fromEntries(columns), stats: {} };
          return columns.length > 0 ? [[unique_id, entry]] : [];
        },
      ),
    );
  invocation.write("catalog.json", {
    metadata: invocation.metadata("catalog/v1"),
    ...{ nodes: catalogOf(project.nodes), sources: catalogOf(project.sources), errors: null },
  });
  invocation.write("static_index.html", "The model of dbt has no docs site.");
}
