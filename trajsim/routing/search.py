"""Least costs and least-cost paths on a priced hierarchy.

`set_destination` climbs once from a destination. After that `cost_to_go` gives any node's least cost to it, working
out and remembering only that node's ancestors. A whole trip touches a small part of the city, and
nothing is stored per destination.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, as_float32, as_int64, in_parallel, inline_kernel, offsets_of
from trajsim.routing.hierarchy import CustomisedHierarchy, Shortcuts, fast_min
from trajsim.routing.paths import Paths


class Search(NamedTuple):
    """One thread's working memory, indexed by rank."""

    descent: Floats  # the cost down to a destination; finite only for destinations' ancestors
    to_go: Floats  # negative until worked out
    is_above: Bools  # whether a node is a destination's ancestor
    above: Ints  # those ancestors, each after its parent
    known: Ints  # the nodes whose `to_go` is set
    sizes: Ints  # of `above` and of `known`

    @classmethod
    def on(cls, cch: CustomisedHierarchy) -> "Search":
        nodes = len(cch.rank)
        descent = np.full(nodes, np.inf, np.float32)
        to_go = np.full(nodes, -1, np.float32)
        above, known = np.empty((2, nodes), np.int32)
        return cls(descent, to_go, np.zeros(nodes, np.bool_), above, known, np.zeros(2, np.int64))


@inline_kernel
def set_destination(cch: CustomisedHierarchy, search: Search, destination: int) -> None:
    """Make `destination` the node that `cost_to_go` measures to."""
    forget(search)
    add_destination(cch, search, destination, 0.0)
    climb(cch, search)


@inline_kernel
def forget(search: Search) -> None:
    """Drop all destinations."""
    for node in search.above[: search.sizes[0]]:
        search.descent[node] = np.inf
        search.is_above[node] = False
    for node in search.known[: search.sizes[1]]:
        search.to_go[node] = -1
    search.sizes[0] = search.sizes[1] = 0


@inline_kernel
def add_destination(cch: CustomisedHierarchy, search: Search, destination: int, toll: float) -> None:
    """Add one of several destinations, at which ending costs `toll` (not negative). `climb` comes next."""
    node = cch.rank[destination]
    search.descent[node] = fast_min(search.descent[node], toll)
    start = end = search.sizes[0]
    while node >= 0 and not search.is_above[node]:
        search.is_above[node] = True
        search.above[end] = node
        end += 1
        node = cch.parent[node]
    search.sizes[0] = end
    for step in range((end - start) // 2):
        low = start + step
        high = end - 1 - step
        search.above[low], search.above[high] = search.above[high], search.above[low]


@inline_kernel
def climb(cch: CustomisedHierarchy, search: Search) -> None:
    """Find the cost of descending to a destination from each of their ancestors."""
    down = cch.down
    descent = search.descent
    for place in range(search.sizes[0] - 1, -1, -1):
        node = search.above[place]
        so_far = descent[node]
        if so_far < np.inf:
            for arc in range(down.first[node], down.first[node + 1]):
                descent[down.higher[arc]] = fast_min(descent[down.higher[arc]], so_far + down.cost[arc])


@inline_kernel
def cost_to_go(cch: CustomisedHierarchy, search: Search, origin: int) -> float:
    """The least cost from `origin` to the destination; infinite if there is no way."""
    up = cch.up
    to_go = search.to_go
    node = cch.rank[origin]
    start = end = search.sizes[1]
    while node >= 0 and to_go[node] < 0:
        search.known[end] = node
        end += 1
        node = cch.parent[node]
    search.sizes[1] = end
    for place in range(end - 1, start - 1, -1):
        node = search.known[place]
        least = search.descent[node]
        for arc in range(up.first[node], up.first[node + 1]):
            least = fast_min(least, up.cost[arc] + to_go[up.higher[arc]])
        to_go[node] = least
    return to_go[cch.rank[origin]]  # type: ignore[no-any-return]


@inline_kernel
def best_step(cch: CustomisedHierarchy, search: Search, node: int) -> tuple[float, int]:
    """The least cost to go if one moves on from `node`, and the node to move to."""
    graph = cch.graph
    least = np.inf
    best = node
    for arc in range(graph.first[node], graph.first[node + 1]):
        total = cch.cost[arc] + cost_to_go(cch, search, as_int64(graph.head[arc]))
        if total < least:
            least = total
            best = graph.head[arc]
    return least, best


@inline_kernel
def list_options(
    cch: CustomisedHierarchy, search: Search, visited: Ints, mark: int, node: int, arcs: Ints, regrets: Floats
) -> int:
    """Write the arcs on from `node` that can still arrive without a loop, and give their number.

    An arc's regret is how much dearer the trip becomes by taking it: its cost, plus the cost to go after
    it, less the cost to go now. Nodes passed so far have `visited[node] == mark`.
    """
    count = 0
    now = cost_to_go(cch, search, node)
    for arc in range(cch.graph.first[node], cch.graph.first[node + 1]):
        after = as_int64(cch.graph.head[arc])
        if visited[after] != mark:
            total = cch.cost[arc] + cost_to_go(cch, search, after)
            if total < np.inf:
                arcs[count] = arc
                regrets[count] = max(total - now, 0.0)
                count += 1
    return count


@inline_kernel
def write_least_path(cch: CustomisedHierarchy, search: Search, origin: int, destination: int, path: Ints) -> int:
    """Write the least-cost path into `path` and give its number of nodes, or 0 if there is none."""
    set_destination(cch, search, destination)
    if cost_to_go(cch, search, origin) == np.inf:
        return 0
    node = origin
    size = 1
    path[0] = node
    while node != destination:
        if size == len(cch.rank):  # costs too far apart for float32 have led in a circle
            return 0
        path[size] = node = best_step(cch, search, node)[1]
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
        writer = new_writer()
        pieces = [np.empty(0, np.int32)]
        nodes = np.empty(longest + 64 * (stop - start), np.int32)
        while start < stop:
            reached = writer(start, stop, nodes, sizes)
            pieces.append(nodes[: sizes[start:reached].sum()].copy())
            start = reached
        return np.concatenate(pieces)

    return Paths(np.concatenate(in_parallel(work, count)), offsets_of(sizes))


def least_paths(cch: CustomisedHierarchy, origins: Ints, destinations: Ints) -> Paths:
    """The least-cost path for each pair."""
    ends = origins.astype(np.int64), destinations.astype(np.int64)

    def new_writer() -> PathWriter:
        search = Search.on(cch)
        return lambda *piece: _write_least_paths(cch, search, *ends, *piece)

    return collect_paths(new_writer, len(origins), len(cch.rank))


def least_costs(cch: CustomisedHierarchy, origins: Ints, destinations: Ints) -> Floats:
    """The least cost for each pair; infinite if there is no way."""
    costs = np.empty(len(origins), np.float32)
    origins = origins.astype(np.int64)
    destinations = destinations.astype(np.int64)

    def work(start: int, stop: int) -> None:
        piece = slice(start, stop)
        reached = np.full((2, len(cch.rank)), np.inf, np.float32)
        _write_least_costs(cch, reached, origins[piece], destinations[piece], costs[piece])

    in_parallel(work, len(origins), least=256)
    return costs


@inline_kernel
def _write_least_paths(
    cch: CustomisedHierarchy,
    search: Search,
    origins: Ints,
    destinations: Ints,
    start: int,
    stop: int,
    nodes: Ints,
    sizes: Ints,
) -> int:
    used = 0
    for row in range(start, stop):
        if used + len(cch.rank) > len(nodes):
            return row
        sizes[row] = write_least_path(cch, search, origins[row], destinations[row], nodes[used:])
        used += sizes[row]
    return stop


@inline_kernel
def _write_least_costs(
    cch: CustomisedHierarchy, reached: Floats, origins: Ints, destinations: Ints, costs: Floats
) -> None:
    """Climb from both ends in step. Once the two have met, no node that is already dearer than that is followed."""
    top = len(cch.rank)
    for row in range(len(origins)):
        one = as_int64(cch.rank[origins[row]])
        other = as_int64(cch.rank[destinations[row]])
        least = as_float32(np.inf)
        reached[0, one] = reached[1, other] = 0
        while min(one, other) < top:
            node = min(one, other)
            least = fast_min(least, reached[0, node] + reached[1, node])
            parent = as_int64(cch.parent[node]) if cch.parent[node] >= 0 else top
            if one == node:
                _climb_from(cch.up, reached[0], node, least)
            if other == node:
                _climb_from(cch.down, reached[1], node, least)
            one = parent if one == node else one
            other = parent if other == node else other
        costs[row] = least


@inline_kernel
def _climb_from(climb: Shortcuts, reached: Floats, node: int, least: float) -> None:
    """Follow a node's shortcuts, and leave it unreached for the next search."""
    so_far = reached[node]
    reached[node] = np.inf
    if so_far < least:
        for arc in range(climb.first[node], climb.first[node + 1]):
            reached[climb.higher[arc]] = fast_min(reached[climb.higher[arc]], so_far + climb.cost[arc])
