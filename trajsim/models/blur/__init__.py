"""Blur the evidence of fewer than three people before a model learns from it. This is no guarantee of privacy."""
