description: Jobs can't be started for a while, so the night fails and a backfill stops at its first date. The second backfill goes through.
interruptions: [{ step: build, kind: unreachable, times: 6 }]
commands:
  - { after: 1d, command: backfill, from: 2026-01-01, to: 2026-01-02, select: orders }
  - { after: 2d, command: backfill, from: 2026-01-01, to: 2026-01-02, select: orders }
