"""What runs in users' programs and terminals: sending lines, and subscribing to records."""
