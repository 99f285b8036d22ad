description: Every late source lands four hours after the run starts.
arrivals: { "*": 4h }
