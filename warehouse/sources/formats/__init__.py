"""The file formats. Each is read as chunks of text; `files.py` chooses among them."""
