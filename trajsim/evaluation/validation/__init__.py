"""Validation against traffic counts."""
