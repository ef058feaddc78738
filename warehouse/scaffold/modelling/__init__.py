"""Choose the keys, references, dimensions and facts."""
