description: A source is given up, and the run builds on what is there.
config:
  late_sources:
    - {
        name: projection,
        holds: "source:billing.projections",
        ready_when: select true,
        poll: { every: 10m, give_up_after: 6h },
        on_give_up: build,
      }
arrivals: { projection: never }
