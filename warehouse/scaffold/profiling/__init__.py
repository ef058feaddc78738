"""Gather the files into sources, read their records, and choose the type of each column."""
