description: While the run waits, its command arrives a second time and does nothing. Then someone cancels the run.
config:
  late_sources:
    - { name: projection, holds: "source:billing.projections", ready_when: select true }
arrivals: { projection: never }
commands:
  - { after: 30m, command: run }
  - { after: 1h, command: cancel, reason: The source won't come today. }
