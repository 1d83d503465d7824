"""A future year, or a development."""
