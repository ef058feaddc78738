"""Dimensions: the versions of each member, and their surrogate keys."""
