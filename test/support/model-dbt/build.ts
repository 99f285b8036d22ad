// Runs nodes one after another, as dbt does on one thread.
import { join } from "node:path";
import { NotModelledError } from "./arguments.ts";
import { type BatchWindow, batchTime, compile, renderFor } from "./compile.ts";
import type { Database } from "./database.ts";
import { type FaultPoint, takeFault } from "./faults.ts";
import { InterruptedError, KilledError, type ModelInvocation } from "./invocation.ts";
import { CompilationError } from "./jinja.ts";
import type { Json } from "./manifest-shapes.ts";
import { batchesOf, kindOf, materialize, seedQuery } from "./materialize.ts";
import type { ParsedProject } from "./parse.ts";
import { inBuildOrder } from "./select.ts";

/** How long each node takes on the clock. */
const NODE_MS = 1000;
const THREAD = "Thread-1 (worker)";
const RESULT_EVENTS = {
  ...{ model: "LogModelResult", test: "LogTestResult", seed: "LogSeedResult" },
  ...{ snapshot: "LogSnapshotResult", exposure: "LogNodeNoOpResult" },
} as const;

export const isFailure = ({ status }: Json): boolean =>
  ["error", "fail", "skipped", "partial success", "runtime error"].includes(status);

/** dbt's wording of a node's error. What is no error of the node is thrown again. */
export function errorText(node: Json, error: unknown): string {
  if (error instanceof KilledError || error instanceof NotModelledError || error instanceof TypeError)
    throw error;
  const kind = error instanceof CompilationError ? "Compilation" : "Runtime";
  const detail = (error as Error).message
    .replace(/^Failed to \w+ statements?: /, "")
    .replaceAll("\n", "\n  ");
  return `${kind} Error in ${node.resource_type} ${node.name} (${node.original_file_path})\n  ${detail}`;
}

export class Builder {
  readonly results: Json[] = [];
  readonly #invocation: ModelInvocation;
  readonly #project: ParsedProject;
  readonly #database: Database;
  readonly #relations = new Map<string, "table" | "view">();

  constructor(invocation: ModelInvocation, project: ParsedProject, database: Database) {
    this.#invocation = invocation;
    this.#project = project;
    this.#database = database;
  }

  /** `retried` has each node's earlier row, under `dbt retry`. */
  async build(ids: string[], retried: Json[] = []): Promise<void> {
    const nodes = ids.map((id) => this.#project.get(id));
    const schemas = new Set(nodes.filter((node) => node.relation_name).map(({ schema }) => schema));
    for (const schema of schemas) await this.#database.run(`create schema if not exists "${schema}"`);
    await this.#listRelations();
    await this.runHooks("on-run-start");
    const failed: string[] = [];
    for (const { id, after } of inBuildOrder(this.#project, ids)) {
      const node = this.#project.get(id);
      const earlier = retried.find(({ unique_id }) => unique_id === id)?.batch_results;
      const isBlocked = failed.some((other) => after.has(other));
      const row = await this.#report(node, isBlocked ? undefined : () => this.#run(node, earlier));
      if (isFailure(row)) failed.push(id);
    }
    await this.runHooks("on-run-end");
  }

  /** The first error ends the command. */
  async compile(ids: string[]): Promise<void> {
    await this.#listRelations();
    for (const { id } of inBuildOrder(this.#project, ids)) {
      const node = this.#project.nodes[id];
      if (!node) continue;
      await this.#report(node, async () => {
        if (node.resource_type !== "seed")
          compile(this.#project, node, { isIncremental: this.#isIncremental(node) });
        return { status: "success" };
      }).then(({ status, message }) => {
        if (status === "error") throw new CompilationError(`\n  ${message}`);
      });
    }
  }

  async runHooks(when: string): Promise<void> {
    let hasFailed = false;
    for (const node of Object.values(this.#project.nodes)) {
      if (node.resource_type !== "operation" || !node.tags.includes(when)) continue;
      const statement = node.name.replace(`-${when}-`, `.${when}.`);
      let outcome = { status: "skipped", message: `${statement} skipped` };
      if (!hasFailed) {
        try {
          const sql = compile(this.#project, node);
          if (sql.trim()) await this.#database.run(sql);
          outcome = { status: "success", message: `${statement} passed` };
        } catch (error) {
          hasFailed = true;
          outcome = { status: "error", message: `${statement} failed, error:\n ${(error as Error).message}` };
        }
      }
      this.results.push({ ...this.#row(node, outcome), thread_id: "main" });
      await this.#emit("LogHookEndLine", "info", `hook: ${statement}`, node, {
        statement,
        status: outcome.status,
      });
    }
  }

  async #listRelations(): Promise<void> {
    const listed = await this.#database.query(`
      select schema_name, table_name, 'table' as kind from duckdb_tables() where not temporary union all
      select schema_name, view_name, 'view' from duckdb_views() where not internal`);
    for (const { schema_name, table_name, kind } of listed)
      this.#relations.set(`${schema_name}.${table_name}`, kind as "table" | "view");
  }

  #isIncremental({ schema, alias, config }: Json): boolean {
    const refreshes = config.full_refresh ?? this.#invocation.args.full_refresh;
    return (
      config.materialized === "incremental" &&
      this.#relations.get(`${schema}.${alias}`) === "table" &&
      !refreshes
    );
  }

  #row(node: Json, outcome: Json): Json {
    const { unique_id, compiled = null, compiled_code = null, relation_name = null } = node;
    return {
      ...{
        timing: [],
        thread_id: THREAD,
        execution_time: 0,
        adapter_response: {},
        message: null,
        failures: null,
      },
      ...{ unique_id, compiled, compiled_code, relation_name, batch_results: null, ...outcome },
    };
  }

  #emit(
    name: Parameters<ModelInvocation["emit"]>[0],
    level: string,
    text: string,
    node: Json,
    data: Json = {},
  ) {
    const { unique_id, resource_type, database, schema, alias, relation_name } = node;
    const { node_status = "started", ...rest } = data;
    const node_info = {
      ...{
        unique_id,
        resource_type,
        node_name: node.name,
        node_path: node.path,
        meta: node.meta,
        node_status,
      },
      ...{ materialized: node.config.materialized, node_checksum: node.checksum?.checksum },
      node_relation: { database, schema, alias, relation_name: relation_name ?? "" },
    };
    return this.#invocation.emit(name, level, text, { ...rest, node_info });
  }

  #finished(node: Json, { status, message, failures, execution_time, adapter_response, timing }: Json) {
    const run_result = {
      ...{ status, message: message ?? "", num_failures: failures ?? 0, thread: THREAD },
      ...{ execution_time, adapter_response, timing_info: timing },
    };
    const text = `Finished running node ${node.unique_id}`;
    return this.#emit("NodeFinished", "debug", text, node, { run_result, node_status: status });
  }

  /** Without `work`, the node is skipped. */
  async #report(node: Json, work?: () => Promise<Json>): Promise<Json> {
    const { clock, signal } = this.#invocation.setting;
    const { resource_type, schema, alias = node.name, config } = node;
    const description = `${config.materialized ?? ""} ${resource_type} ${schema}.${alias}`;
    const isLogged = config.materialized !== "ephemeral" && this.#invocation.args.which !== "compile";
    if (signal?.aborted) throw new InterruptedError();
    await this.#emit("NodeStart", "debug", `Began running node ${node.unique_id}`, node);
    let row = this.#row(node, { status: "skipped" });
    if (work) {
      const started_at = this.#invocation.now();
      if (isLogged) {
        await this.#emit("LogStartLine", "info", `START ${description}`, node, { description });
        await clock.sleep(NODE_MS);
      }
      if (signal?.aborted) throw new InterruptedError();
      const outcome = await work().catch((error) => ({ status: "error", message: errorText(node, error) }));
      const timing = [{ name: "execute", started_at, completed_at: this.#invocation.now() }];
      row = this.#row(node, { ...outcome, timing, execution_time: isLogged ? NODE_MS / 1000 : 0 });
      const data = {
        description,
        status: row.status,
        node_status: row.status,
        num_failures: row.failures ?? 0,
      };
      const text = `${row.status.toUpperCase()} ${description}`;
      if (isLogged)
        await this.#emit(RESULT_EVENTS[resource_type], isFailure(row) ? "error" : "info", text, node, data);
    } else if (isLogged) await this.#emit("SkippingDetails", "info", `SKIP ${description}`, node);
    await this.#finished(node, row);
    if (config.materialized !== "ephemeral") this.results.push(row);
    return row;
  }

  async #run(node: Json, earlier?: Json): Promise<Json> {
    const { resource_type, config } = node;
    if (resource_type === "exposure") return { status: "no-op", message: "NO-OP" };
    if (resource_type === "test") return this.#test(node);
    if (config.materialized === "ephemeral") return { status: compile(this.#project, node) && "success" };
    if (config.incremental_strategy === "microbatch") return this.#microbatch(node, earlier);
    const message = `OK ${await this.#write(node, this.#isIncremental(node))}`;
    return { status: "success", message, adapter_response: { _message: message } };
  }

  async #test(node: Json): Promise<Json> {
    const { severity, fail_calc, warn_if, error_if } = node.config;
    const [{ failures, warns, errs }] = await this.#database.query(
      `select ${fail_calc} as failures, ${fail_calc} ${warn_if} as warns, ${fail_calc} ${error_if} as errs
      from (\n${compile(this.#project, node)}\n)`,
    );
    const got = `Got ${failures} result${failures === 1 ? "" : "s"}, configured to`;
    if (errs && severity.toUpperCase() === "ERROR")
      return { status: "fail", failures, message: `${got} fail if ${error_if}` };
    return warns
      ? { status: "warn", failures, message: `${got} warn if ${warn_if}` }
      : { status: "pass", failures: 0 };
  }

  async #write(node: Json, isIncremental: boolean, batch?: BatchWindow, hooks = ["pre-hook", "post-hook"]) {
    const { faults = [], clock } = this.#invocation.setting;
    const database = this.#database;
    const strike = (at: FaultPoint): void => {
      const fault = takeFault(faults, node.name, at, batch && batchTime(batch[0]));
      if (fault) throw fault.kill ? new KilledError() : new Error(fault.message);
    };
    const runHooks = async (kind: string, inTransaction: boolean): Promise<void> => {
      for (const { sql, transaction } of hooks.includes(kind) ? node.config[kind] : []) {
        if (transaction !== inTransaction) continue;
        if (kind === "post-hook") strike("post-hook");
        const statement = renderFor(this.#project, node, sql, { isIncremental });
        if (statement.trim()) await database.run(statement);
      }
    };
    const sql =
      node.resource_type === "seed"
        ? seedQuery(join(this.#project.dir, node.original_file_path))
        : compile(this.#project, node, { isIncremental, batch });
    const name = `${node.schema}.${node.alias}`;
    const existing = this.#relations.get(name);
    strike("before-commit");
    await this.#emit("SQLQuery", "debug", `On ${node.unique_id}: ${sql}`, node, { sql });
    await runHooks("pre-hook", false);
    const rows = await database.transaction(async () => {
      await runHooks("pre-hook", true);
      const written = await materialize(database, {
        node,
        sql,
        existing,
        isIncremental,
        batch,
        nowMs: clock.nowMs(),
      });
      await runHooks("post-hook", true);
      return written;
    });
    this.#relations.set(name, kindOf(node));
    await runHooks("post-hook", false);
    strike("after-commit");
    return rows;
  }

  /** When the first batch fails, dbt skips the rest. A retry takes only the failed ones, if any succeeded. */
  async #microbatch(node: Json, earlier?: Json): Promise<Json> {
    const { args, startedMs } = this.#invocation;
    const isIncremental = this.#isIncremental(node);
    const isRetry = earlier?.successful.length > 0 && earlier?.failed.length > 0;
    const batches: BatchWindow[] = isRetry
      ? earlier?.failed.map((times: string[]) => times.map(Date.parse))
      : batchesOf(node, args, isIncremental, startedMs);
    const successful: string[][] = [];
    const failed: string[][] = [];
    for (const [index, batch] of batches.entries()) {
      const length = { year: 4, month: 7, day: 10, hour: 13 }[node.config.batch_size];
      const description = `batch ${batchTime(batch[0]).slice(0, length)} of ${node.schema}.${node.alias}`;
      const data = { description, batch_index: index + 1, total_batches: batches.length };
      const hooks = [index === 0 ? "pre-hook" : "", index === batches.length - 1 ? "post-hook" : ""];
      let status = "skipped";
      await this.#emit("NodeStart", "debug", `Began running node ${node.unique_id}`, node);
      if (index === 0 || successful.length > 0) {
        await this.#emit("LogStartBatch", "info", `START ${description}`, node, data);
        try {
          await this.#write(node, isIncremental || index > 0, batch, hooks);
          status = "success";
        } catch (error) {
          const exc = errorText(node, error);
          status = "error";
          await this.#emit("GenericExceptionOnRun", "error", exc, node, { exc, unique_id: node.unique_id });
        }
      }
      (status === "success" ? successful : failed).push(batch.map(batchTime));
      await this.#emit("LogBatchResult", "info", `${status} ${description}`, node, { ...data, status });
      await this.#finished(node, this.#row(node, { status }));
    }
    const share = `PARTIAL SUCCESS (${successful.length}/${batches.length})`;
    const [status, message] =
      failed.length === 0
        ? ["success", "SUCCESS"]
        : successful.length === 0
          ? ["error", "ERROR"]
          : ["partial success", share];
    const batch_results = {
      successful: [...successful, ...(earlier && isRetry ? earlier.successful : [])],
      failed,
    };
    return { status, message, failures: 0, compiled: false, batch_results };
  }
}
