description: A model has a syntax error. It is tried once, and the run alerts and halts.
failures: [{ model: orders, error: "Syntax error: Unexpected keyword FROM at [4:1]" }]
