description: Functions and jobs crash or can't be reached, and another dbt is running at first. The night still succeeds.
dbt_busy_for: 10m
interruptions:
  - { step: heartbeat, kind: crash, times: 1 }
  - { step: assess, kind: unreachable, times: 2 }
  - { step: source-freshness, kind: unreachable, times: 1 }
  - { step: build, kind: crash, times: 1 }
