"""Maps in the layouts that users have, built into a `RoadNetwork` by SUMO's netconvert."""
