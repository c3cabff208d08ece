"""Events and their templates to records, and records back to Python objects."""
