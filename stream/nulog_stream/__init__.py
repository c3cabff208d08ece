"""Bytes to records: input, pipeline, Kafka, retraining and the command line."""
