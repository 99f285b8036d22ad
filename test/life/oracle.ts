// What the warehouse should hold: one `dbt build` in an empty folder and an empty database. No code of sunup's has a part in it.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Database, withDatabase } from "../support/model-dbt/database.ts";
import {
  createSources,
  ENGINES,
  type Engine,
  FIRST_DATE,
  writeFiles,
} from "../support/model-dbt/pipeline.ts";
import {
  DATABASE_FILE,
  filesOf,
  type ProjectDescription,
  TARGETS,
} from "../support/model-dbt/project-files.ts";

/** Each table's rows, as sorted text. A table that can't be read has its error as its one row. */
export type Tables = Record<string, string[]>;

export interface CleanBuild {
  /** The names of the nodes that failed, or that a failure blocked. */
  unbuilt: string[];
  tables: Tables;
}

function queryOf(schema: string, name: string): string {
  const table = `${schema}.${name}`;
  if (name === "history") return `select id, value from ${table} where dbt_valid_to is null`;
  // Each delivery replaces the inbox, so a clean build has only the last. Of the others, none may be there twice.
  if (name === "log")
    return `select * from ${table} qualify day = max(day) over () or count(*) over (partition by day, id) > 1`;
  return `select * from ${table}`;
}

export async function readTables(database: Database, schema: string, names: string[]): Promise<Tables> {
  const tables: Tables = {};
  for (const name of names) {
    tables[name] = await database.query(queryOf(schema, name)).then(
      (rows) => rows.map((row) => JSON.stringify(row)).sort(),
      (error) => [error.message.split("\n")[0]],
    );
  }
  return tables;
}

/** `project` has the sources' rows in it. */
export async function cleanBuild(
  engine: Engine,
  project: ProjectDescription,
  date: string,
  names: string[],
): Promise<CleanBuild> {
  const cwd = mkdtempSync(join(tmpdir(), "sunup-clean-"));
  const path = join(cwd, DATABASE_FILE);
  async function build(): Promise<CleanBuild> {
    await withDatabase(path, (database) => createSources(database, project));
    const vars = JSON.stringify({ run_date: date, first_date: FIRST_DATE });
    const clock = { nowMs: () => Date.parse(`${date}T12:00:00Z`), sleep: async () => undefined };
    const { code } = await ENGINES[engine](["build", "--vars", vars], {
      cwd,
      env: { SUNUP_RUN_DATE: date },
      clock,
    });
    if (code !== 0 && code !== 1) throw new Error(`The clean build exited with ${code}.`);
    const { results } = JSON.parse(readFileSync(join(cwd, "target/run_results.json"), "utf8"));
    const bad = results.filter(({ status }) => !["success", "pass", "warn", "no-op"].includes(status));
    const tables = await withDatabase(path, (database) => readTables(database, TARGETS.prod, names));
    return { unbuilt: bad.map(({ unique_id }) => unique_id.split(".")[2]), tables };
  }
  try {
    writeFiles(cwd, filesOf(project));
    return await (engine === "model" ? withDatabase(path, build, { inMemory: true }) : build());
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

function without(rows: string[], others: string[]): string[] {
  const left = [...rows];
  for (const row of others) if (left.includes(row)) left.splice(left.indexOf(row), 1);
  return left;
}

/** One line for each table of `actual` that differs. */
export function differences(actual: Tables, expected: Tables): string[] {
  return Object.entries(actual).flatMap(([name, rows]) => {
    const [lacking, extra] = [without(expected[name], rows), without(rows, expected[name])];
    const parts = [
      lacking.length > 0 && `lacks ${lacking.join(" ")}`,
      extra.length > 0 && `has too many: ${extra.join(" ")}`,
    ];
    return parts.some(Boolean) ? [`${name} ${parts.filter(Boolean).join(", and ")}`] : [];
  });
}
