"""Least costs and least-cost paths on a priced hierarchy.

`aim` climbs once from a destination. After that `cost_to_go` gives any node's least cost to it, working
out and remembering only that node's ancestors. A whole trip touches a small part of the city, and
nothing is stored per destination.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trajsim.arrays import Bools, Floats, Ints
from trajsim.compiled import hot, in_parallel, narrow, wide
from trajsim.network.hierarchy import Climb, Priced, lesser
from trajsim.network.paths import Paths
from trajsim.ragged import offsets_of


class Search(NamedTuple):
    """One thread's working memory, indexed by rank."""

    descent: Floats  # the cost down to a destination; finite only for destinations' ancestors
    to_go: Floats  # negative until worked out
    is_above: Bools  # whether a node is a destination's ancestor
    above: Ints  # those ancestors, each after its parent
    known: Ints  # the nodes whose `to_go` is set
    sizes: Ints  # of `above` and of `known`

    @classmethod
    def on(cls, priced: Priced) -> "Search":
        nodes = len(priced.rank)
        descent, to_go = np.full(nodes, np.inf, np.float32), np.full(nodes, -1, np.float32)
        above, known = np.empty((2, nodes), np.int32)
        return cls(descent, to_go, np.zeros(nodes, np.bool_), above, known, np.zeros(2, np.int64))


@hot
def aim(priced: Priced, search: Search, destination: int) -> None:
    """Make `destination` the node that `cost_to_go` measures to."""
    forget(search)
    add_destination(priced, search, destination, 0.0)
    climb(priced, search)


@hot
def forget(search: Search) -> None:
    """Drop all destinations."""
    for node in search.above[: search.sizes[0]]:
        search.descent[node], search.is_above[node] = np.inf, False
    for node in search.known[: search.sizes[1]]:
        search.to_go[node] = -1
    search.sizes[0] = search.sizes[1] = 0


@hot
def add_destination(priced: Priced, search: Search, destination: int, toll: float) -> None:
    """Add one of several destinations, at which ending costs `toll` (not negative). `climb` comes next."""
    node = priced.rank[destination]
    search.descent[node] = lesser(search.descent[node], toll)
    start = end = search.sizes[0]
    while node >= 0 and not search.is_above[node]:
        search.is_above[node], search.above[end] = True, node
        end += 1
        node = priced.parent[node]
    search.sizes[0] = end
    for step in range((end - start) // 2):
        low, high = start + step, end - 1 - step
        search.above[low], search.above[high] = search.above[high], search.above[low]


@hot
def climb(priced: Priced, search: Search) -> None:
    """Find the cost of descending to a destination from each of their ancestors."""
    down, descent = priced.down, search.descent
    for place in range(search.sizes[0] - 1, -1, -1):
        node = search.above[place]
        so_far = descent[node]
        if so_far < np.inf:
            for arc in range(down.first[node], down.first[node + 1]):
                descent[down.higher[arc]] = lesser(descent[down.higher[arc]], so_far + down.cost[arc])


@hot
def cost_to_go(priced: Priced, search: Search, origin: int) -> float:
    """The least cost from `origin` to the destination; infinite if there is no way."""
    up, to_go = priced.up, search.to_go
    node = priced.rank[origin]
    start = end = search.sizes[1]
    while node >= 0 and to_go[node] < 0:
        search.known[end] = node
        end += 1
        node = priced.parent[node]
    search.sizes[1] = end
    for place in range(end - 1, start - 1, -1):
        node = search.known[place]
        least = search.descent[node]
        for arc in range(up.first[node], up.first[node + 1]):
            least = lesser(least, up.cost[arc] + to_go[up.higher[arc]])
        to_go[node] = least
    return to_go[priced.rank[origin]]  # type: ignore[no-any-return]


@hot
def best_step(priced: Priced, search: Search, node: int) -> tuple[float, int]:
    """The least cost to go if one moves on from `node`, and the node to move to."""
    graph, least, best = priced.graph, np.inf, node
    for arc in range(graph.first[node], graph.first[node + 1]):
        total = priced.cost[arc] + cost_to_go(priced, search, wide(graph.head[arc]))
        if total < least:
            least, best = total, graph.head[arc]
    return least, best


@hot
def write_least_path(priced: Priced, search: Search, origin: int, destination: int, path: Ints) -> int:
    """Write the least-cost path into `path` and give its number of nodes, or 0 if there is none."""
    aim(priced, search, destination)
    if cost_to_go(priced, search, origin) == np.inf:
        return 0
    node, size = origin, 1
    path[0] = node
    while node != destination:
        if size == len(priced.rank):  # costs too far apart for float32 have led in a circle
            return 0
        path[size] = node = best_step(priced, search, node)[1]
        size += 1
    return size


PathWriter = Callable[[int, int, Ints, Ints], int]


def collect_paths(new_writer: Callable[[], PathWriter], count: int, longest: int) -> Paths:
    """Gather `count` paths of at most `longest` nodes from compiled writers, one writer per slice.

    `writer(start, stop, nodes, sizes)` writes paths from `start` on, end to end, while `nodes` has room
    for the longest, and gives the row that it stopped before.
    """
    sizes = np.zeros(count, np.int64)

    def work(start: int, stop: int) -> Ints:
        writer, pieces = new_writer(), [np.empty(0, np.int32)]
        nodes = np.empty(longest + 64 * (stop - start), np.int32)
        while start < stop:
            reached = writer(start, stop, nodes, sizes)
            pieces.append(nodes[: sizes[start:reached].sum()].copy())
            start = reached
        return np.concatenate(pieces)

    return Paths(np.concatenate(in_parallel(work, count)), offsets_of(sizes))


def least_paths(priced: Priced, origins: Ints, destinations: Ints) -> Paths:
    """The least-cost path for each pair."""
    ends = origins.astype(np.int64), destinations.astype(np.int64)

    def new_writer() -> PathWriter:
        search = Search.on(priced)
        return lambda *piece: _write_least_paths(priced, search, *ends, *piece)

    return collect_paths(new_writer, len(origins), len(priced.rank))


def least_costs(priced: Priced, origins: Ints, destinations: Ints) -> Floats:
    """The least cost for each pair; infinite if there is no way."""
    costs = np.empty(len(origins), np.float32)
    origins, destinations = origins.astype(np.int64), destinations.astype(np.int64)

    def work(start: int, stop: int) -> None:
        piece, reached = slice(start, stop), np.full((2, len(priced.rank)), np.inf, np.float32)
        _write_least_costs(priced, reached, origins[piece], destinations[piece], costs[piece])

    in_parallel(work, len(origins), least=256)
    return costs


@hot
def _write_least_paths(
    priced: Priced, search: Search, origins: Ints, destinations: Ints, start: int, stop: int, nodes: Ints, sizes: Ints
) -> int:
    used = 0
    for row in range(start, stop):
        if used + len(priced.rank) > len(nodes):
            return row
        sizes[row] = write_least_path(priced, search, origins[row], destinations[row], nodes[used:])
        used += sizes[row]
    return stop


@hot
def _write_least_costs(priced: Priced, reached: Floats, origins: Ints, destinations: Ints, costs: Floats) -> None:
    """Climb from both ends in step. Once the two have met, no node that is already dearer than that is followed."""
    top = len(priced.rank)
    for row in range(len(origins)):
        one, other, least = wide(priced.rank[origins[row]]), wide(priced.rank[destinations[row]]), narrow(np.inf)
        reached[0, one] = reached[1, other] = 0
        while min(one, other) < top:
            node = min(one, other)
            least = lesser(least, reached[0, node] + reached[1, node])
            parent = wide(priced.parent[node]) if priced.parent[node] >= 0 else top
            if one == node:
                _climb_from(priced.up, reached[0], node, least)
            if other == node:
                _climb_from(priced.down, reached[1], node, least)
            one, other = parent if one == node else one, parent if other == node else other
        costs[row] = least


@hot
def _climb_from(climb: Climb, reached: Floats, node: int, least: float) -> None:
    """Follow a node's shortcuts, and leave it unreached for the next search."""
    so_far, reached[node] = reached[node], np.inf
    if so_far < least:
        for arc in range(climb.first[node], climb.first[node + 1]):
            reached[climb.higher[arc]] = lesser(reached[climb.higher[arc]], so_far + climb.cost[arc])
