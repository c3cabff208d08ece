"""What a program or a carrier writes before a message."""
