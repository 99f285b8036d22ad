description: Nothing is late, and nothing fails.
