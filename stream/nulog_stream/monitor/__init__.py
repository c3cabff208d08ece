"""`nulog monitor`: the Faust app around `changes`, and the page. Start at `service.py`."""
