"""From bytes, in files or Kafka values, to events."""
