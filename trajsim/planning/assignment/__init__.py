"""Routes that answer to congestion."""
