// The built-in steps' names, as the config needs them. A test holds these against the registry.

/** An additional job runs these only when it lists them. */
export const OPTIONAL_STEPS = [
  "dedupe-aws-costs",
  "monitoring",
  "cost-checks",
  "docs",
  "orphaned-tables",
  "stale-schemas",
  "metabase-docs",
  "warm-caches",
  "send-dashboard",
  "compile-hightouch",
  "deploy-hightouch",
];

/** Every job has these. */
export const CORE_STEPS = [
  ...["start", "poll", "assess", "prepare", "collect", "halt", "finish"],
  ...[
    "heartbeat",
    "source-freshness",
    "readiness",
    "gates",
    "late-sources",
    "build",
    "late-freshness",
    "alert",
    "summary",
  ],
];
