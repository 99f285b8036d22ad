description: A transient failure outlasts its retries.
failures: [{ model: orders, error: "503 Service Unavailable" }]
