"""The parts of a `Source` declaration: databases, control totals, and how files are written."""
