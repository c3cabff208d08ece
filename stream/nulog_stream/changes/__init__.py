"""Counts to alerts, with no Kafka. Start at `watch.py`. To add an alert, see `judging.py`."""
