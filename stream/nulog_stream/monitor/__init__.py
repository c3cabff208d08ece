"""Counts to alerts and a page. `tally` runs in the workers; the rest is `nulog monitor`."""
