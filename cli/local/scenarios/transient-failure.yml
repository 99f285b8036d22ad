description: A model hits a rate limit once. It is retried with what it blocked, and nobody is woken.
config: { retry: { attempts: 3 } }
failures:
  [
    {
      model: orders,
      error: "Exceeded rate limits: too many table update operations for this table",
      times: 1,
    },
  ]
