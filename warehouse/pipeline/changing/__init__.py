"""Changing the model: what a change would do to the published rows, and what it would lose."""
