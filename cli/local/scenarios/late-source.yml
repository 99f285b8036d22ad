description: Your own late sources and gates are ready four hours after the run starts.
arrivals: { "*": 4h }
