"""One reader for traffic counts in any layout. `opening` has its steps in order."""
