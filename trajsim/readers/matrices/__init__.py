"""OD matrices and their zones. Their times, numbers and options are read as those of counts are."""
