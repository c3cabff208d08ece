"""Settings. To add one, give it a field in `settings.py` and run `make config`."""
