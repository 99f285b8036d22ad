name: billing
version: "1.0.0"
profile: billing

flags:
  send_anonymous_usage_stats: false

models:
  billing:
    staging:
      +materialized: view
      +meta: { owner: Data platform }
    intermediate:
      +materialized: view
      +meta: { owner: Data platform }
    marts:
      +materialized: table
      +access: protected
      finance:
        +group: finance
      customers:
        +group: customer_success
      forecast:
        +group: planning
