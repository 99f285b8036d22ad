description: The monitoring models fail after the data is built, while the cost checks finish.
config:
  monitoring: { select: ["tag:dbt-bigquery-monitoring"] }
  costs: { enabled: true }
steps: { monitoring: { error: "Access Denied: Table region-us.INFORMATION_SCHEMA.JOBS" } }
