"""Trips that are on roads already, read into `Trips`."""
