"""`warehouse init`: a new project, from the sample or inferred from the user's files."""
