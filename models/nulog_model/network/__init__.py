"""The transformer, and how it is fed, asked and trained."""
