description: A model fails for good. The run alerts at once, and still waits for and builds all that doesn't need it.
config:
  on_failure: build-unaffected
  late_sources:
    - { name: projection, holds: "source:billing.projections", ready_when: select true }
arrivals: { projection: 1h }
failures: [{ model: orders, error: "Unrecognized name: amount at [7:3]" }]
