description: A source is stale. The build goes on, and the summary names it.
stale_sources: [shop.orders]
