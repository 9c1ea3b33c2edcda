"""Regular expressions, as native functions. `runtime/text/patterns.py` has what jobs call."""
