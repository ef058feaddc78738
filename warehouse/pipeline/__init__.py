"""The steps of a batch, in order, and the commands that run them. Start at `load.py`."""
