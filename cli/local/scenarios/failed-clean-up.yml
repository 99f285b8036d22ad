description: The warehouse refuses a listing. That branch of the fan-out fails, and the other finishes.
config:
  cleanup:
    orphans: { schemas: [analytics] }
    stale_schemas: { match: ["dbt_pr_*"] }
steps: { orphaned-tables: { error: "BigQuery: Access Denied: Dataset shop:analytics" } }
