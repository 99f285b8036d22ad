description: Slack is down. The data is built all the same, and the run ends degraded.
config:
  slack: { channel: "#data" }
steps:
  heartbeat: { error: "Slack answered 503 (POST /chat.postMessage)." }
  summary: { error: "Slack answered 503 (POST /chat.postMessage)." }
