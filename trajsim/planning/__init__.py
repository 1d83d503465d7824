"""Steps that take a model or trips, and give them back for a changed city."""
