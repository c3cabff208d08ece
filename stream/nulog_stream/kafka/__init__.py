"""Kafka clients, their security, and topics. Nothing here knows what a message means."""
