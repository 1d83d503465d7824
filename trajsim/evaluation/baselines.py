"""Simple ways to route the same OD pairs, for a model to be measured against."""

from dataclasses import replace

import numpy as np

from trajsim._support import Floats, Ints, inline_kernel, keyed_uniform, row_cumsums
from trajsim.data import Trips
from trajsim.network import Graph, RoadNetwork
from trajsim.routing import Paths, hierarchy_of, least_paths

_UNSEEN_TURN = 0.01  # the count, in trips, that is added to every turn
_LEAST_COST = 0.2


class Baselines:
    """The baseline routers on one network.

    Each reroutes the trips `like`. It keeps their ids, origins and departures, and drives at free flow.
    """

    def __init__(self, network: RoadNetwork) -> None:
        self.network = network
        self._hierarchy = hierarchy_of(network)

    def shortest(self, like: Trips) -> Trips:
        """Return the trips `like`, each on the shortest path from its origin to its destination."""
        return self.least_cost(like, self.network.length_m[self.network.graph.head])

    def fastest(self, like: Trips) -> Trips:
        """Return the trips `like`, each on the fastest path at free flow, with penalties for turning."""
        return self.least_cost(like, self.network.fastest_costs)

    def least_cost(self, like: Trips, cost: Floats) -> Trips:
        """Return the trips `like`, each on the path of least `cost`, which has a value for each turn."""
        cch = self._hierarchy.customise(np.maximum(cost, _LEAST_COST))
        return _with_paths(like, least_paths(cch, like.first_edge, like.last_edge))

    def markov(self, like: Trips, learned_from: Trips, seed: int) -> Trips:
        """Reroute the trips `like` by a first-order Markov chain of the turns in the trips `learned_from`.

        It knows nothing of the destination. A walk stops on reaching that, at a dead end, or after as many roads as the
        real trip has.
        """
        graph = self.network.graph
        turns = graph.arcs_along(*learned_from.paths)
        weight = np.bincount(turns[turns >= 0], minlength=len(graph.head)) + _UNSEEN_TURN
        nodes = np.empty(len(like.edges), np.int32)
        offsets = np.zeros(len(like) + 1, np.int64)
        keys = np.random.default_rng(seed).integers(2**63, size=len(like))
        _walk_chain(graph, row_cumsums(weight, graph.first), like.paths, keys, nodes, offsets)
        return _with_paths(like, Paths(nodes[: offsets[-1]], offsets))


def _with_paths(like: Trips, paths: Paths) -> Trips:
    exit_s = like.network.free_flow_exits(*paths)
    return replace(like, edges=paths.nodes, offsets=paths.offsets, exit_s=exit_s, provenance="like-real", extras={})


@inline_kernel
def _walk_chain(graph: Graph, cumulative: Floats, like: Paths, keys: Ints, nodes: Ints, offsets: Ints) -> None:
    """Fill `nodes` and `offsets` with random walks. `cumulative` sums the turn weights out of each road."""
    end = 0
    for row in range(len(keys)):
        node = like.nodes[like.offsets[row]]
        destination = like.nodes[like.offsets[row + 1] - 1]
        for step in range(like.offsets[row + 1] - like.offsets[row]):
            nodes[end] = node
            end += 1
            arc = graph.first[node]
            last = graph.first[node + 1] - 1
            if node == destination or last < arc:
                break
            chance = keyed_uniform(keys[row], step) * cumulative[last]
            while arc < last and cumulative[arc] <= chance:
                arc += 1
            node = graph.head[arc]
        offsets[row + 1] = end
