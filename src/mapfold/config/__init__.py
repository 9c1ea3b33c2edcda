"""From flags, properties and their files to settings."""
