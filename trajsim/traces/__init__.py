"""GPS: reading it, cutting it into trips, and matching it to roads."""
