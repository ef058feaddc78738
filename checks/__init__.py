"""What a good record, and a good day, look like."""
