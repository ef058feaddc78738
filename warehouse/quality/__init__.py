"""The screens that run in SQL, the error events that they leave, and the gate."""
