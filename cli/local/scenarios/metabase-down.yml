description: Metabase is down. The data is built, the clean-ups run, and the run ends degraded.
config:
  metabase: { url: "https://bi.example.com", database: Analytics, warm: { top: 20 }, send: { dashboard: 2 } }
steps:
  metabase-docs: { error: "Metabase answered 503 (GET /api/database, 3 attempts)." }
  warm-caches: { error: "Metabase answered 503 (GET /api/dashboard, 3 attempts)." }
  send-dashboard: { error: "Metabase answered 503 (GET /api/dashboard/2, 3 attempts)." }
