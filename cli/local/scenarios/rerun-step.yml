description: The docs fail, and someone runs that one step again afterwards.
config: { docs: { enabled: true } }
steps: { docs: { error: The catalog query timed out., times: 3 } }
commands: [{ after: 1d, command: rerun, step: docs }]
