description: Two sources land hours apart. The report below both waits for both.
config:
  late_sources:
    - { name: projection, holds: "source:billing.projections", ready_when: select true }
    - { name: usage, holds: "source:product.usage", ready_when: select true, poll: { every: 5m } }
arrivals: { projection: 2h, usage: 5h }
