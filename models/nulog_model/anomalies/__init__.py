"""Scores for a line that is novel or like an alert, and for a trace whose order is odd."""
