// A node's SQL, as dbt compiles it.
import { NotModelledError } from "./arguments.ts";
import { literal } from "./database.ts";
import { render } from "./jinja.ts";
import type { Json } from "./manifest-shapes.ts";
import type { ParsedProject } from "./parse.ts";

/** From the first instant of a microbatch to the first of the next, in milliseconds. */
export type BatchWindow = [number, number];

export interface CompileOptions {
  isIncremental?: boolean;
  batch?: BatchWindow;
}

export const batchTime = (ms: number): string => `${new Date(ms).toISOString().slice(0, 19)}+00:00`;

export function inBatch(column: string, batch: BatchWindow): string {
  const [start, end] = batch.map((ms) => literal(batchTime(ms).replace("T", " ")));
  return `${column} >= ${start} and ${column} < ${end}`;
}

function genericTest({ test_metadata: { name, kwargs } }: Json): string {
  const { column_name: column, values = [], to, field } = kwargs;
  const from = `from ${kwargs.model.replace("get_where_subquery", "")}`;
  const sql = {
    not_null: `select ${column} ${from} where ${column} is null`,
    unique: `select ${column} ${from} where ${column} is not null group by 1 having count(*) > 1`,
    accepted_values: `select distinct ${column} ${from} where ${column} not in (${values.map(literal)})`,
    relationships: `select ${column} from (select ${column} ${from} where ${column} is not null) child
      where not exists (select 1 from {{ ${to} }} parent where parent.${field} = child.${column})`,
  }[name];
  if (!sql) throw new NotModelledError(`The model of dbt has no generic test ${name}.`);
  return sql;
}

/** Renders some of a node's Jinja. The ephemeral models that it reads are added to `ctes`. */
export function renderFor(
  project: ParsedProject,
  node: Json,
  code: string,
  { isIncremental = false, batch }: CompileOptions = {},
  ctes = new Map<string, string>(),
): string {
  function relationOf(parent: Json): object {
    let name = parent.relation_name;
    if (parent.config.materialized === "ephemeral") {
      name = `__dbt__cte__${parent.name}`;
      const sql = renderFor(project, parent, parent.raw_code, {}, ctes);
      ctes.set(parent.unique_id, ` ${name} as (\n${sql}\n)`);
    }
    const { event_time } = parent.config;
    const text = batch && event_time ? `(select * from ${name} where ${inBatch(event_time, batch)})` : name;
    const identifier = parent.identifier ?? parent.alias;
    return {
      database: parent.database,
      schema: parent.schema,
      identifier,
      name: identifier,
      toString: () => text,
    };
  }
  const context = {
    ...{ ...project.contextOf(node), execute: true, config: () => "", is_incremental: () => isIncremental },
    ref: (name: string) => relationOf(project.ref(name) as Json),
    source: (source: string, table: string) => relationOf(project.source(source, table) as Json),
  };
  return render(code, context, project.macros);
}

/** Gives the SQL, and notes it in the manifest unless it is one batch's. */
export function compile(project: ParsedProject, node: Json, options: CompileOptions = {}): string {
  const ctes = new Map<string, string>();
  const body = renderFor(
    project,
    node,
    node.test_metadata ? genericTest(node) : node.raw_code,
    options,
    ctes,
  );
  const injected = [...ctes.values()].join(", ");
  const withCtes = /^\s*with\b/i.test(body)
    ? body.replace(/with\b/i, (word) => `${word}${injected},`)
    : body.replace(/^\s*/, (space) => `${space}with${injected} `);
  const compiled_code = ctes.size > 0 ? withCtes : body;
  if (!options.batch) {
    Object.assign(node, {
      ...{ compiled: true, compiled_code, extra_ctes_injected: true },
      compiled_path: `target/compiled/${project.name}/${node.original_file_path}`,
      extra_ctes: [...ctes].map(([id, sql]) => ({ id, sql })),
    });
  }
  return compiled_code;
}
