"""A job's definition, and the files that it is loaded from."""
