"""Excel workbooks. `sheets.py` is the reader, and `workbook.py` opens the file."""
