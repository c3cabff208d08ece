class UserError(Exception):
    """Something that the user can put right. The message is one line that names the cause."""


class RefusedError(Exception):
    """A line is past a stated limit. The message is the reason, and never quotes the line."""
