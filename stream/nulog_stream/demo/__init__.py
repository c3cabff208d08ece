"""`nulog demo` and `nulog broker`."""
