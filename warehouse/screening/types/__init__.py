"""How delivered text becomes a value of each column type. `values.py` is the entrance."""
