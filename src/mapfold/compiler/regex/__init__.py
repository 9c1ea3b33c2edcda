"""Regular expressions, as native functions. `library/patterns.py` has what jobs call."""
