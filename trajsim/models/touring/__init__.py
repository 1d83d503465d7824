"""Whole vehicles: learn how they chain their legs, and draw their tours."""
