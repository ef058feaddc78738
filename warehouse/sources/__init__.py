"""Find delivered files and read them as text, in chunks, with the line of each record."""
