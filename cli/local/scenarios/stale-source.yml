description: A source is stale. The build goes on, and the run ends degraded.
stale_sources: [shop.orders]
