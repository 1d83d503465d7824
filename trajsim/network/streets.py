"""Streets: runs of roads that lead straight on into each other."""

import numpy as np

from trajsim._support import Ints
from trajsim.network.roads import RoadNetwork

_STRAIGHT = 0.5  # radians


def streets_of(network: RoadNetwork, *, both_ways: bool = False) -> Ints:
    """Number the street of each road of a `network`. With `both_ways`, its two directions are one street."""
    from scipy.sparse import csgraph, csr_array

    graph = network.graph
    bend = np.abs(network.turn_angle)
    is_straight = bend < _STRAIGHT
    for roads in (graph.tail, graph.head):
        least = np.full(len(network), np.inf)
        np.minimum.at(least, roads, bend)
        is_straight &= bend == least[roads]
    tail = graph.tail[is_straight]
    head = graph.head[is_straight]
    if both_ways:
        junctions = np.sort([network.tables.from_junction, network.tables.to_junction], axis=0)
        _, first, block = np.unique(junctions, axis=1, return_index=True, return_inverse=True)
        tail = np.append(tail, np.arange(len(network)))
        head = np.append(head, first[block.ravel()])
    links = csr_array((np.ones(len(tail)), (tail, head)), (len(network),) * 2)
    return np.asarray(csgraph.connected_components(links)[1])
