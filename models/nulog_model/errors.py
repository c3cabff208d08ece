class ModelError(Exception):
    """A model cannot be loaded or used. The message is one line, fit to show a user."""
