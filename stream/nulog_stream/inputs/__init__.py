"""From bytes, in files or Kafka values, to events. Start at `reader.py`."""
