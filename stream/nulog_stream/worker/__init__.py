"""`nulog run`. Start at `worker.py`."""
