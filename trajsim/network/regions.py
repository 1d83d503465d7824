"""Structural regions: parts of the network of about equal size, with few turns between them."""

import numpy as np

from trajsim._support import Ints, log
from trajsim.network.graph import Graph
from trajsim.network.roads import RoadNetwork

_IMBALANCE = 0.1


def partition(network: RoadNetwork, count: int, seed: int) -> Ints:
    """Divide the roads into about `count` regions with the KaFFPa graph partitioner.

    Give each road's region, numbered from 0 without gaps. Roads that are closed to the class get -1.
    """
    roads = np.flatnonzero(network.allowed)
    count = min(count, len(roads))
    try:
        import kahip
    except ImportError:
        log.info("KaHIP has no build for this platform, so regions are cut along straight lines.")
        blocks = _bisected(network, roads, count)
    else:
        number = np.cumsum(network.allowed) - 1
        tail = number[network.graph.tail]
        head = number[network.graph.head]
        links = Graph.from_arcs(np.append(tail, head), np.append(head, tail), len(roads))  # both ways
        blocks = np.zeros(len(roads), np.int32)
        if count > 1 and len(links.head):
            graph = [1] * len(roads), links.first.tolist(), [1] * len(links.head), links.head.tolist()  # unit weights
            blocks[:] = kahip.kaffpa(*graph, count, _IMBALANCE, True, seed % 2**31, kahip.FAST)[1]
    region = np.full(len(network), -1, np.int32)
    region[roads] = np.unique(blocks, return_inverse=True)[1]
    return region


def _bisected(network: RoadNetwork, roads: Ints, count: int) -> Ints:
    """Divide `roads` into `count` equal blocks, by halving the map across its longer side again and again."""
    if count < 2:
        return np.zeros(len(roads), np.int32)
    xy = network.centre_xy[roads]
    fewer = count // 2
    near, far = np.split(np.argsort(xy[:, np.ptp(xy, axis=0).argmax()]), [len(roads) * fewer // count])
    blocks = np.empty(len(roads), np.int32)
    blocks[near] = _bisected(network, roads[near], fewer)
    blocks[far] = fewer + _bisected(network, roads[far], count - fewer)
    return blocks
