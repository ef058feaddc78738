"""Fix and dismiss quarantined records, and keep those decisions when their files are read again."""
