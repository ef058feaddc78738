"""CSV and other delimited text. `delimited.py` is the reader, and the rest serve it."""
