"""How the rows of each kind of table are derived from current records."""
