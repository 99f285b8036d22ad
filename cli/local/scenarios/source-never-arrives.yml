description: A source is awaited for 20 hours, and the run fails.
config:
  late_sources:
    - { name: projection, holds: "source:billing.projections", ready_when: select true }
arrivals: { projection: never }
