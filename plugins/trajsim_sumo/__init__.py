"""Live injection of trips into a running SUMO."""
