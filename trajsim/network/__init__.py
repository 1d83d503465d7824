"""The road network, and the graph algorithms that run on it."""

from trajsim.network.roads import RoadNetwork, read_network

__all__ = ["RoadNetwork", "read_network"]
