"""Readers of traffic counts, OD matrices and zones."""
