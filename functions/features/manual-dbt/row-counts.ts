// How many rows the tables that a manual run builds had before it, and have after it.
import { join } from "node:path";
import { isGoodStatus } from "../../dbt/ledger.ts";
import { readManifest } from "../../dbt/manifest.ts";
import type { DbtOutcome, DbtSession } from "../../dbt/process/session.ts";
import { readRunResults } from "../../dbt/run-results.ts";
import { messageOf } from "../../lib/errors.ts";
import { type Warehouse, WarehouseError } from "../../ports/warehouse.ts";
import { flagValues } from "./arguments.ts";
import type { RowCount } from "./record.ts";

const BUILDING_SUBCOMMANDS = ["build", "run", "seed", "snapshot", "clone", "retry"];

async function tablesOf({ targetPath }: DbtOutcome, ids: Iterable<string>): Promise<Map<string, string>> {
  const { nodes } = await readManifest(join(targetPath, "manifest.json"));
  return new Map(
    [...ids].flatMap((id) => {
      const node = nodes[id];
      if (!node || !/^(model|seed|snapshot)\./.test(id) || node.config?.materialized === "ephemeral")
        return [];
      return [[id, [node.database, node.schema, node.alias ?? node.name].filter(Boolean).join(".")]];
    }),
  );
}

/** A count that can't be taken is a warning: it says nothing about what dbt did. */
export class RowCounter {
  readonly warnings: string[] = [];
  readonly #openWarehouse: () => Promise<Warehouse>;
  readonly #builds: boolean;
  readonly #args: string[];
  #before = new Map<string, number>();

  constructor(args: string[], openWarehouse: () => Promise<Warehouse>) {
    this.#args = args;
    this.#builds = BUILDING_SUBCOMMANDS.includes(args.find((arg) => !arg.startsWith("-")) ?? "");
    this.#openWarehouse = openWarehouse;
  }

  async countBefore(dbt: DbtSession): Promise<void> {
    if (!this.#builds) return;
    const values = (...names: string[]): string[] => flagValues(this.#args, ...names);
    const selection = {
      select: values("--select", "-s", "--models", "--model", "-m"),
      exclude: values("--exclude"),
      selector: values("--selector").at(-1),
    };
    const listed = await dbt.list(selection, values("--state").at(-1));
    this.#before = await this.#count("before", async () => {
      if (listed.fault) throw new Error("dbt could not list the selection.");
      return [...(await tablesOf(listed, listed.ids)).values()];
    });
  }

  async countAfter(outcome: DbtOutcome): Promise<RowCount[]> {
    const results = this.#builds ? await readRunResults(outcome.targetPath) : undefined;
    if (!results) return [];
    const built = results.results.filter(
      ({ status }) => isGoodStatus(status) || status === "partial success",
    );
    const ids = built.map(({ unique_id }) => unique_id);
    let tables = new Map<string, string>();
    const after = await this.#count("after", async () => {
      tables = await tablesOf(outcome, ids);
      return [...tables.values()];
    });
    return [...tables].map(([unique_id, table]) => ({
      unique_id,
      table,
      before: this.#before.get(table) ?? null,
      after: after.get(table) ?? null,
    }));
  }

  async #count(when: string, tables: () => Promise<string[]>): Promise<Map<string, number>> {
    try {
      return await (await this.#openWarehouse()).rowCounts(await tables());
    } catch (error) {
      const isEmptyYet = when === "before" && error instanceof WarehouseError && error.fault === "missing";
      if (!isEmptyYet) this.warnings.push(`The rows were not counted ${when} the run: ${messageOf(error)}`);
      return new Map();
    }
  }
}
