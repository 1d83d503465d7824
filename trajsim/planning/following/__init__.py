"""Demand that follows counts as they arrive. See docs/live.md."""
