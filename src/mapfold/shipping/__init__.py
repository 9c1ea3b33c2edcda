"""Sending a job to another process or machine."""
