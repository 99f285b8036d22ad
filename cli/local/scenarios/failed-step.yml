description: The docs fail on every try. The data is built, so the run is degraded.
config: { docs: { enabled: true } }
steps: { docs: { error: The catalog query timed out. } }
