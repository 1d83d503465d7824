"""Build a SUMO network from the maps that users have. Every source goes through the real netconvert."""
