"""Bytes to events. Start at `reader.py`. To add an envelope, see `envelopes/keys.py`."""

# Raise it in a release that gives some lines another message or service. The monitor then learns
# anew after the upgrade, and does not take the change for an incident.
INPUT_RULES = 2
