// dbt's connections, as pg_stat_activity shows them.
import type { Row, RunningQueries, RunningQuery, UnfinishedWork } from "../../ports/warehouse.ts";
import { inTransaction, type Statements } from "./connection.ts";
import type { PostgresSettings } from "./settings.ts";

// Another login's state and query are hidden without pg_read_all_stats, so any connection of its dbt counts.
const ACTIVE = `
  SELECT pid, usename, usename = session_user AS is_own, backend_start, query FROM pg_stat_activity
  WHERE datname = current_database() AND pid <> pg_backend_pid() AND state IS DISTINCT FROM 'idle'
    AND coalesce(backend_type, 'client backend') = 'client backend'
    AND (application_name IN ('dbt', $1) OR query LIKE '/* {"app": "dbt"%')
  ORDER BY pid`;

/** The server's clock and the job's may differ. */
const CLOCK_MARGIN_MS = 5000;

/** A field of the JSON comment that dbt puts in each query. */
const commentField = ({ query }: Row, name: string): string | undefined =>
  new RegExp(`"${name}": "([^"]*)"`).exec(String(query))?.[1];

export class PostgresRunningQueries implements RunningQueries {
  constructor(private readonly settings: PostgresSettings) {}

  list(): Promise<RunningQuery[]> {
    return this.withActive(async (active) =>
      active.map((row) => ({
        description: `${row.usename} is running ${commentField(row, "node_id") ?? "dbt"} (process ${row.pid})`,
      })),
    );
  }

  /** dbt's default comment has no invocation id, so a query is also known by its login, target, node and time. */
  cancel(dbtInvocationId: string, unfinished?: UnfinishedWork): Promise<number> {
    const { profile, target } = this.settings.dbt;
    const isLeft = (row: Row): boolean => {
      if (String(row.query).includes(dbtInvocationId)) return true;
      const connectedMs = Date.parse(String(row.backend_start));
      return (
        unfinished !== undefined &&
        commentField(row, "profile_name") === profile &&
        commentField(row, "target_name") === target &&
        unfinished.nodes.includes(commentField(row, "node_id") ?? "") &&
        connectedMs >= unfinished.fromMs - CLOCK_MARGIN_MS &&
        connectedMs <= unfinished.toMs + CLOCK_MARGIN_MS
      );
    };
    return this.withActive(async (active, { rows }) => {
      const pids = active.filter((row) => row.is_own && isLeft(row)).map(({ pid }) => pid);
      // Ending the connection also rolls its transaction back, and frees its locks.
      await rows("SELECT pg_terminate_backend(pid) FROM unnest($1::int[]) AS pid", [pids]);
      return pids.length;
    });
  }

  private withActive<T>(work: (active: Row[], statements: Statements) => Promise<T>): Promise<T> {
    return inTransaction(this.settings, { timeLimitMs: 30_000, asLogin: true }, async (statements) =>
      work(await statements.rows(ACTIVE, [this.settings.dbt.applicationName]), statements),
    );
  }
}
