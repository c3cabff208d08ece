"""Objects around a message: what shippers wrap lines in, and programs' own JSON and logfmt."""
