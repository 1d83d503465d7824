"""From fixes to trips and days: cleaning, stops, and the hidden Markov model."""
