"""`nulog traces`: group records into traces, and find those whose order is odd."""
