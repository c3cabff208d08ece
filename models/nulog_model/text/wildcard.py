"""What stands for a parameter in a template. Reading records takes it, and no tokeniser."""

WILDCARD = "<*>"
