"""From a fleet, or from a network alone, to all of a city's traffic."""
