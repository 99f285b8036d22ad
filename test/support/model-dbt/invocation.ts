// One process of the model of dbt: its event stream and its artifacts.
import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Clock } from "../../../functions/ports/clock.ts";
import type { ParsedArguments } from "./arguments.ts";
import type { InjectedFault } from "./faults.ts";
import { BUILT_IN_MACROS, DBT_VERSION, hash, type Json } from "./manifest-shapes.ts";
import type { ParsedProject } from "./parse.ts";
import { edgesOf } from "./select.ts";

export interface ProcessSetting {
  cwd: string;
  env: Record<string, string | undefined>;
  clock: Clock;
  faults?: InjectedFault[];
  onLine?(line: string): void | Promise<void>;
  signal?: AbortSignal;
}

export class KilledError extends Error {}
export class InterruptedError extends Error {}

const CODES = {
  ...{ MainReportVersion: "A001", ConcurrencyLine: "Q027", NodeStart: "Q024", NodeFinished: "Q025" },
  ...{ LogStartLine: "Q011", LogModelResult: "Q012", LogTestResult: "Q007", LogSnapshotResult: "Q015" },
  ...{ LogSeedResult: "Q016", LogFreshnessResult: "Q018", LogNodeNoOpResult: "Q019", LogHookEndLine: "Q033" },
  ...{
    LogStartBatch: "Q045",
    LogBatchResult: "Q046",
    SkippingDetails: "Q034",
    GenericExceptionOnRun: "W004",
  },
  ...{
    RunResultError: "Z024",
    MainEncounteredError: "Z002",
    MainKeyboardInterrupt: "Z001",
    SQLQuery: "E016",
  },
  ...{
    CommandCompleted: "Q039",
    PrintEvent: "Z052",
    NoNodesForSelectionCriteria: "M030",
    NothingToDo: "Q035",
  },
};

export class ModelInvocation {
  readonly id = randomUUID();
  readonly startedMs: number;
  readonly targetPath: string;
  readonly setting: ProcessSetting;
  readonly #secrets: string[];
  args: ParsedArguments;

  constructor(args: ParsedArguments, setting: ProcessSetting) {
    this.args = args;
    this.setting = setting;
    this.startedMs = setting.clock.nowMs();
    this.targetPath = resolve(setting.cwd, args.project_dir ?? ".", args.target_path ?? "target");
    this.#secrets = Object.entries(setting.env).flatMap(([name, value]) =>
      name.startsWith("DBT_ENV_SECRET") && value?.trim() ? [value] : [],
    );
  }

  now(): string {
    return new Date(this.setting.clock.nowMs()).toISOString().replace("Z", "000Z");
  }

  /** As in dbt, a secret is masked in the finished line, wherever its text occurs. */
  async emit(name: keyof typeof CODES, level: string, msg: string, data: Json = {}): Promise<void> {
    const info = { category: "", code: CODES[name], extra: {}, invocation_id: this.id, level, msg, name };
    const line = JSON.stringify({ data, info: { ...info, pid: 0, thread: "MainThread", ts: this.now() } });
    await this.setting.onLine?.(
      this.#secrets.reduce((text, secret) => text.replaceAll(secret, "*****"), line),
    );
  }

  write(name: string, content: unknown): void {
    mkdirSync(this.targetPath, { recursive: true });
    writeFileSync(join(this.targetPath, name), JSON.stringify(content));
  }

  metadata(schema: string): Json {
    return {
      dbt_schema_version: `https://schemas.getdbt.com/dbt/${schema}.json`,
      ...{ dbt_version: DBT_VERSION, generated_at: this.now(), invocation_id: this.id, env: {} },
      invocation_started_at: new Date(this.startedMs).toISOString(),
    };
  }

  writeResults(name: "run_results.json" | "sources.json", results: Json[]): void {
    const elapsed_time = (this.setting.clock.nowMs() - this.startedMs) / 1000;
    const head =
      name === "sources.json"
        ? { metadata: this.metadata("sources/v3") }
        : { metadata: this.metadata("run-results/v6"), args: this.args };
    this.write(name, { ...head, results, elapsed_time });
  }

  writeManifest(project: ParsedProject): void {
    const { nodes, sources, exposures, selectors, disabled, name } = project;
    const macros = [...project.macros, ...BUILT_IN_MACROS].map((macro) => [macro.unique_id, macro]);
    this.write("manifest.json", {
      metadata: {
        ...{
          ...this.metadata("manifest/v12"),
          project_name: name,
          project_id: hash(name, "md5"),
          user_id: null,
        },
        ...{ send_anonymous_usage_stats: false, adapter_type: "duckdb" },
        quoting: { database: true, schema: true, identifier: true, column: null },
        run_started_at: new Date(this.startedMs).toISOString(),
      },
      ...{ nodes, sources, macros: Object.fromEntries(macros), exposures, selectors, disabled },
      ...{ docs: {}, metrics: {}, groups: {}, group_map: {}, saved_queries: {}, semantic_models: {} },
      ...{ unit_tests: {}, functions: {}, ...edgesOf(project) },
    });
  }
}
