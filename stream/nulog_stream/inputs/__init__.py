"""Bytes to events. Start at `reader.py`. To add an envelope, see `envelopes/keys.py`."""
