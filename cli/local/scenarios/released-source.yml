description: Someone releases a source that isn't coming.
config:
  late_sources:
    - { name: projection, holds: "source:billing.projections", ready_when: select true }
arrivals: { projection: never }
commands: [{ after: 1h, command: release, source: projection, reason: The vendor is down today. }]
