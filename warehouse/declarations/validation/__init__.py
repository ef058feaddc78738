"""Find the mistakes in declarations before any data is read, and suggest what was meant."""
