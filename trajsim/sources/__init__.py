"""Open whichever kind of file a user gives."""
