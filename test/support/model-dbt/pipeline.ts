// Real runs of the real workflow on a virtual clock, over a dbt project on disk and a real DuckDB file.
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { stringify } from "yaml";
import { connectionsTo } from "../../../cli/local/connections.ts";
import { dbtWithLock } from "../../../cli/local/duckdb/access.ts";
import { localPlatform } from "../../../cli/local/platform.ts";
import { virtualClock } from "../../../cli/local/virtual-clock.ts";
import { dispatch } from "../../../functions/commands/dispatch.ts";
import { commandLine } from "../../../functions/dbt/process/command-line.ts";
import { isoTime } from "../../../functions/ports/clock.ts";
import type { Dbt, Workspace } from "../../../functions/ports/dbt.ts";
import type { LogEntry } from "../../../functions/ports/log.ts";
import type { Store } from "../../../functions/ports/store.ts";
import { contextOf } from "../../../functions/runs/context.ts";
import { requireRun } from "../../../functions/runs/job-state.ts";
import { refOf } from "../../../functions/runs/record.ts";
import { servicesFor } from "../../../functions/runs/services.ts";
import { inspectRun } from "../../../functions/status/with-forecast.ts";
import { runModelDbt } from "./commands.ts";
import { type Database, literal, withDatabase } from "./database.ts";
import { type InjectedFault, PERMANENT } from "./faults.ts";
import type { Json } from "./manifest-shapes.ts";
import {
  changed,
  DATABASE_FILE,
  filesOf,
  type ProjectChange,
  type ProjectDescription,
  TARGETS,
} from "./project-files.ts";
import { runRealDbt } from "./real-dbt.ts";
import { Timeline } from "./timeline.ts";

export { PERMANENT, TIMED_OUT, TRANSIENT } from "./faults.ts";

export const ENGINES = { model: runModelDbt, real: runRealDbt };
export type Engine = keyof typeof ENGINES;

/** A Saturday. The default schedule's tick is at 09:00 UTC. */
export const FIRST_DATE = "2026-01-31";

export interface ModelPipelineOptions {
  project: ProjectDescription;
  /** Keys of sunup.yml. Docs are off unless it says otherwise. */
  config?: Json;
  env?: Record<string, string>;
  /** Default: the first date's tick. */
  start?: string;
  /** "real" takes seconds for each dbt process, so it belongs in a *.full.test.ts. */
  engine?: Engine;
  /** Default: files under .sunup/, as on a laptop. */
  store?: Store;
}

export function writeFiles(dir: string, files: Record<string, string>): void {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text);
  }
}

export async function insertRows(database: Database, table: string, rows: object[]): Promise<void> {
  if (rows.length === 0) return;
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const values = rows.map((row) => `(${columns.map((column) => literal(row[column]))})`);
  await database.run(`insert into ${table} (${columns.map((name) => `"${name}"`)}) values ${values}`);
}

export async function createSources(database: Database, { sources = {} }: ProjectDescription): Promise<void> {
  for (const [table, { columns, rows = [] }] of Object.entries(sources)) {
    if (!columns) continue;
    await database.run(
      `create schema if not exists ${table.split(".")[0]}; create table ${table} (${columns})`,
    );
    await insertRows(database, table, rows);
  }
}

/** Call it inside a test, which removes its folder at the end. */
export async function modelPipeline(options: ModelPipelineOptions) {
  const configDir = realpathSync(mkdtempSync(join(tmpdir(), "sunup-model-")));
  onTestFinished(() => rmSync(configDir, { recursive: true, force: true }));
  const clock = virtualClock(Date.parse(options.start ?? `${FIRST_DATE}T09:00:00Z`));
  const timeline = new Timeline(clock);
  const runDbt = ENGINES[options.engine ?? "model"];
  const env = { ...options.env };
  const logs: LogEntry[] = [];
  const log = (entry: LogEntry): void => void logs.push(entry);
  const faults: InjectedFault[] = [];
  /** The models, seeds and snapshots that dbt has reported as built, in order. */
  const built: string[] = [];
  /** The kind of each dbt process that sunup has started. */
  const dbtCalls: string[] = [];
  const afterNodes = new Map<string, () => unknown>();
  let project: ProjectDescription = {};
  let config: Json = {};

  async function watch(line: string): Promise<void> {
    if (!/"Log(Model|Seed|Snapshot)Result"/.test(line)) return;
    const { node_name, node_status } = JSON.parse(line).data.node_info;
    if (node_status === "success") built.push(node_name);
    const act = afterNodes.get(node_name);
    afterNodes.delete(node_name);
    await act?.();
  }

  const dbtIn = (workspace: Workspace): Dbt => ({
    projectPath: workspace.projectDir,
    async run(command, io) {
      dbtCalls.push(command.kind);
      const onLine = (line: string): Promise<void> =>
        Promise.resolve(io.onLine(line)).then(() => watch(line));
      const setting = {
        cwd: workspace.projectDir,
        env: workspace.env,
        clock,
        faults,
        onLine,
        signal: io.signal,
      };
      return runDbt(commandLine(command, workspace, io.targetPath), setting).catch((error) => {
        // sunup would take it for a failure of dbt's, and the test might pass.
        timeline.errors.push(error);
        throw error;
      });
    },
  });

  const platform = localPlatform({
    ...{ configDir, clock, env, log, suppressEffects: false, commandFlags: [] },
    connect: (own) => timeline.connect(connectionsTo(own, own.jobs), () => own.bus.drained()),
  });
  platform.dbt = (workspace) => dbtWithLock(join(configDir, ".sunup"), dbtIn(workspace), log);
  platform.store = options.store ?? platform.store;
  const services = servicesFor(platform, "prod");
  const inWarehouse = <T>(work: (database: Database) => Promise<T>): Promise<T> =>
    withDatabase(join(configDir, DATABASE_FILE), work);

  /** A time such as "2026-02-01T10:00", or "10:00" for the clock's own day, in UTC. */
  function msOf(time: string): number {
    const whole = /^\d\d:/.test(time) ? `${isoTime(clock.nowMs()).slice(0, 10)}T${time}` : time;
    return Date.parse(whole.length === 10 || whole.endsWith("Z") ? whole : `${whole}Z`);
  }

  function edit(change: ProjectChange): void {
    const before = filesOf(project);
    project = changed(project, change);
    const after = filesOf(project);
    for (const path of Object.keys(before))
      if (!(path in after)) rmSync(join(configDir, path), { force: true });
    writeFiles(configDir, after);
  }

  /** Replaces these top-level keys of sunup.yml. Those of `dbt` are added to it. */
  function configure(keys: Json): void {
    const dbt = { project_dir: ".", profiles_dir: ".", ...config.dbt, ...keys.dbt };
    config = { docs: { enabled: false }, ...config, ...keys, dbt };
    writeFiles(configDir, { "sunup.yml": stringify(config, { aliasDuplicateObjects: false }) });
  }

  /** Publishes a command now, without waiting for the execution that it may start. */
  async function send(message: object = {}, origin: object = {}) {
    await clock.sleep(1);
    const sender = { by: "tester", publishedAt: isoTime(clock.nowMs()), fromScheduler: false };
    return dispatch(platform, message, { ...sender, ...origin });
  }

  async function context(selector: object = {}) {
    const run = await requireRun(services, { job: "nightly", ...selector });
    return contextOf(services, refOf(run), run);
  }

  const status = async (selector: object = {}) => inspectRun(await context(selector));

  /** Waits for all that follows a reply of `send`. Gives the run's status, with what the workflow returned as `ending`. */
  async function finished(reply: Awaited<ReturnType<typeof send>>): Promise<Json> {
    const execution = await platform.executions.finished(reply.execution ?? "");
    await platform.bus.drained();
    if (timeline.errors.length > 0) throw timeline.errors.shift();
    const ending = Object(execution?.result);
    // A backfill has a run for each date, and a refused run may have no record.
    const hasRun = reply.run && !["refused", "blocked"].includes(ending.outcome);
    return { ...(hasRun ? await status(reply.run) : ending), ending, reply };
  }

  const run = async (message: object = {}, origin: object = {}) => finished(await send(message, origin));

  edit(options.project as ProjectChange);
  configure(options.config ?? {});
  await inWarehouse((database) => createSources(database, project));

  return {
    ...{ configDir, platform, services, clock, env, logs, faults, built, dbtCalls },
    ...{ edit, configure, send, finished, run, context, status, inWarehouse },
    project: () => project,
    goTo: (time: string) => timeline.goTo(msOf(time)),
    /** Acts when the clock gets there: in `goTo`, or while a run waits or backs off. */
    at: (time: string, act: () => unknown) => timeline.at(msOf(time), act),
    /** Acts once, while dbt runs, just after it has reported this model. */
    afterNode: (name: string, act: () => unknown) => void afterNodes.set(name, act),
    /** Goes to 09:00 on that date, and runs. */
    async night(date: string, message: object = {}) {
      await timeline.goTo(msOf(`${date}T09:00`));
      return run(message);
    },
    /** By default a permanent error before the commit, until `cure`. */
    fail(model: string, fault: Partial<InjectedFault> = {}): void {
      faults.push({ model, at: "before-commit", kill: false, message: PERMANENT, times: 1e6, ...fault });
    },
    kill(model: string, at: InjectedFault["at"] = "after-commit"): void {
      faults.push({ model, at, kill: true, message: "", times: 1 });
    },
    /** Without a name, cures all. */
    cure(model?: string): void {
      for (const fault of faults) if (!model || fault.model === model) fault.times = 0;
    },
    sql: (sql: string) => inWarehouse((database) => database.query(sql)),
    load: (table: string, rows: object[]) => inWarehouse((database) => insertRows(database, table, rows)),
    /** Sorted. A name without a schema is one of the target prod. */
    rows(table: string) {
      const name = table.includes(".") ? table : `${TARGETS.prod}.${table}`;
      return inWarehouse((database) => database.query(`select * from ${name} order by all`));
    },
    /** Plain dbt, without sunup. Its artifacts go in target/. */
    dbt: (...args: string[]) => runDbt(args, { cwd: configDir, env, clock, faults }),
    events: (runDate = FIRST_DATE, job = "nightly") => platform.eventLog.read({ job, runDate }),
  };
}

export type ModelPipeline = Awaited<ReturnType<typeof modelPipeline>>;
