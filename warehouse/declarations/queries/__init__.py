"""A Query, and what can be learned from its SQL about how to keep its result up to date."""
