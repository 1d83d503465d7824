"""Readers: one module for each layout of GPS, routes or maps."""
