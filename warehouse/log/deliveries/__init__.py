"""Deliveries: which files are new, which only repeat or continue others, and which is later."""
