"""Simple ways to route the same ends, for a model to be measured against."""

from dataclasses import replace

import numpy as np

from trajsim._support import Floats, Ints, inline_kernel, keyed_uniform, row_cumsums
from trajsim.data import Trips
from trajsim.network import Graph, RoadNetwork
from trajsim.routing import Paths, hierarchy_of, least_paths

_UNSEEN_TURN = 0.01  # of a trip
_LEAST_COST = 0.2


class Baselines:
    """Each keeps the trips' ids, first roads and departures, and drives at free flow."""

    def __init__(self, network: RoadNetwork) -> None:
        self.network = network
        self._hierarchy = hierarchy_of(network)

    def shortest(self, like: Trips) -> Trips:
        """The shortest path between each trip's ends."""
        return self.least_cost(like, self.network.length_m[self.network.graph.head])

    def fastest(self, like: Trips) -> Trips:
        """The fastest path at free flow, with penalties for turning."""
        return self.least_cost(like, self.network.fastest_costs)

    def least_cost(self, like: Trips, cost: Floats) -> Trips:
        cch = self._hierarchy.customise(np.maximum(cost, _LEAST_COST))
        return _along(like, least_paths(cch, like.first_edge, like.last_edge))

    def markov(self, like: Trips, learned_from: Trips, seed: int) -> Trips:
        """A first-order chain of turns, which knows nothing of the destination.

        It stops on reaching it, at a dead end, or after as many roads as the real trip has.
        """
        graph = self.network.graph
        turns = graph.arcs_along(*learned_from.paths)
        weight = np.bincount(turns[turns >= 0], minlength=len(graph.head)) + _UNSEEN_TURN
        nodes = np.empty(len(like.edges), np.int32)
        offsets = np.zeros(len(like) + 1, np.int64)
        keys = np.random.default_rng(seed).integers(2**63, size=len(like))
        _walk_chain(graph, row_cumsums(weight, graph.first), like.paths, keys, nodes, offsets)
        return _along(like, Paths(nodes[: offsets[-1]], offsets))


def _along(like: Trips, paths: Paths) -> Trips:
    exit_s = like.network.free_flow_exits(*paths)
    return replace(like, edges=paths.nodes, offsets=paths.offsets, exit_s=exit_s, provenance="like-real", extras={})


@inline_kernel
def _walk_chain(graph: Graph, running: Floats, like: Paths, keys: Ints, nodes: Ints, offsets: Ints) -> None:
    end = 0
    for row in range(len(keys)):
        node = like.nodes[like.offsets[row]]
        goal = like.nodes[like.offsets[row + 1] - 1]
        for step in range(like.offsets[row + 1] - like.offsets[row]):
            nodes[end] = node
            end += 1
            arc = graph.first[node]
            last = graph.first[node + 1] - 1
            if node == goal or last < arc:
                break
            chance = keyed_uniform(keys[row], step) * running[last]
            while arc < last and running[arc] <= chance:
                arc += 1
            node = graph.head[arc]
        offsets[row + 1] = end
