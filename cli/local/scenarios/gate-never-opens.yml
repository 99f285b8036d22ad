description: A hard gate stays shut, so nothing is built.
config:
  gates: [{ name: billing-export, ready_when: select true, poll: { every: 10m, give_up_after: 3h } }]
arrivals: { billing-export: never }
