description: A hard gate opens after 40 minutes, and nothing builds before that.
config:
  gates: [{ name: billing-export, ready_when: select true }]
arrivals: { billing-export: 40m }
