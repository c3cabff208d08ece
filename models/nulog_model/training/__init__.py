"""From a sample of lines to the next model version. Start at `learning.py`."""
