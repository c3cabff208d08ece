"""The commands that work on files. Start at `parsing.py`."""
