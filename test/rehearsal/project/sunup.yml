dbt:
  project_dir: .
retry: { backoff: 1s }
late_sources:
  - name: projection
    holds: ["source:billing.projections"]
    poll: { every: 2s, give_up_after: 30m }
    sentinel:
      table: billing.projection_runs
      date_column: run_date
      finished_column: finished_at
      count_column: profiles_written
      landed: { table: billing.projections, date_column: run_date, key: profile_id }
# The emulator lacks the __TABLES__ view that dbt's catalog reads.
docs: { empty_catalog: true }
cloud:
  project: rehearsal-project
  # The rehearsal fills in the emulator's address.
  env: { BIGQUERY_ENDPOINT: EMULATOR, LOGIN: dummy }
