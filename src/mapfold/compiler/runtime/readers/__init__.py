"""Readers, which cut a block into records and make the arguments of the job's function."""
