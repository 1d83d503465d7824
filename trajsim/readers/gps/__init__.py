"""GPS in the layouts that users have, read into `Traces`."""
