"""Strings, and the numbers, dates and patterns that are read from them."""
