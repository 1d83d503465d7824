"""Least costs and least-cost paths on a customised contraction hierarchy.

`set_destination` searches once up the hierarchy from a destination. After that `cost_to_go` gives any node's least cost
to it, and works out and remembers only the costs of that node's ancestors in the elimination tree. A whole trip touches
a small part of the city, and nothing is stored per destination. Each cost is a vector with a lane for each of the next
sixteen destinations, as all trips pass the same few nodes at the top of the hierarchy. Every function here takes the
hierarchy as `cch`, and one thread's working memory as `search`.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, as_float32, as_int64, in_parallel, inline_kernel, offsets_of
from trajsim._support.vectors import LANES, filled, load, store, unset
from trajsim.routing.hierarchy import CustomisedHierarchy, Shortcuts, fast_min
from trajsim.routing.paths import Paths


class Search(NamedTuple):
    """One thread's working memory, indexed by rank."""

    descent: Floats  # (nodes, LANES): the cost down to a destination; set only for destinations' ancestors
    to_go: Floats  # (nodes, LANES): set only where it `is_known`
    is_ancestor: Bools  # whether a node is a destination's ancestor
    is_known: Bools
    ancestors: Ints  # those ancestors, each after its parent
    known: Ints  # the nodes whose `to_go` is set
    sizes: Ints  # of `ancestors` and of `known`
    destinations: Ints  # per lane, as `set_destination` was given it; or -1
    lane: Ints  # one number: the lane in use

    @classmethod
    def on(cls, cch: CustomisedHierarchy) -> "Search":
        """Make the working memory for searches on `cch`."""
        nodes = len(cch.rank)
        return cls(
            descent=unset((nodes, LANES)),
            to_go=unset((nodes, LANES)),
            is_ancestor=np.zeros(nodes, np.bool_),
            is_known=np.zeros(nodes, np.bool_),
            ancestors=np.empty(nodes, np.uint32),
            known=np.empty(nodes, np.uint32),
            sizes=np.zeros(2, np.int64),
            destinations=np.full(LANES, -1),
            lane=np.zeros(1, np.uint64),
        )


@inline_kernel
def set_destination(cch: CustomisedHierarchy, search: Search, destinations: Ints) -> None:
    """Make the first of some `destinations` the node that `cost_to_go` measures to. The others will be asked next."""
    for lane in range(LANES):
        if search.destinations[lane] == destinations[0]:
            search.lane[0] = lane
            return
    clear_destinations(search)
    used = 0
    for destination in destinations:
        if used == LANES:
            break
        if used == 0 or destination != search.destinations[used - 1]:
            search.lane[0] = used
            search.destinations[used] = destination
            add_destination(cch, search, as_int64(destination), 0.0)
            used += 1
    search.lane[0] = 0
    backward_search(cch, search)


@inline_kernel
def clear_destinations(search: Search) -> None:
    """Drop all destinations of `search`, and the costs to them."""
    for node in search.ancestors[: search.sizes[0]]:
        search.is_ancestor[node] = False
    for node in search.known[: search.sizes[1]]:
        search.is_known[node] = False
    search.sizes[0] = search.sizes[1] = 0
    for lane in range(LANES):
        search.destinations[lane] = -1


@inline_kernel
def add_destination(cch: CustomisedHierarchy, search: Search, destination: int, end_cost: float) -> None:
    """Add one of several destinations to the lane in use: the node `destination`, where ending costs `end_cost`.

    That cost is not negative. Call `backward_search` after the last one.
    """
    node = first = cch.rank[destination]
    start = end = search.sizes[0]
    while node >= 0 and not search.is_ancestor[node]:
        search.is_ancestor[node] = True
        search.ancestors[end] = node
        store(search.descent, (node, 0), filled(np.inf))
        end += 1
        node = cch.parent[node]
    search.descent[first, search.lane[0]] = fast_min(search.descent[first, search.lane[0]], end_cost)
    search.sizes[0] = end
    for step in range((end - start) // 2):  # reverse the new ones, so that each comes after its parent
        low = start + step
        high = end - 1 - step
        search.ancestors[low], search.ancestors[high] = search.ancestors[high], search.ancestors[low]


@inline_kernel
def backward_search(cch: CustomisedHierarchy, search: Search) -> None:
    """Find the cost down to a destination from each of the destinations' ancestors, lowest first."""
    down = cch.down
    for place in range(search.sizes[0] - 1, -1, -1):
        node = search.ancestors[place]
        so_far = load(search.descent, (node, 0))
        for arc in range(down.first[node], down.first[node + 1]):
            higher = (down.higher[arc], 0)
            store(search.descent, higher, min(load(search.descent, higher), so_far + down.cost[arc]))


@inline_kernel
def cost_to_go(cch: CustomisedHierarchy, search: Search, origin: int) -> float:
    """Give the least cost from `origin` to the destination, or infinity if there is no way.

    It goes up to the first ancestor whose cost is known, and works out the costs on the way back down.
    """
    up = cch.up
    node = cch.rank[origin]
    start = end = search.sizes[1]
    while node >= 0 and not search.is_known[node]:
        search.is_known[node] = True
        search.known[end] = node
        end += 1
        node = cch.parent[node]
    search.sizes[1] = end
    for place in range(end - 1, start - 1, -1):
        unknown = search.known[place]
        least = load(search.descent, (unknown, 0)) if search.is_ancestor[unknown] else filled(np.inf)
        for arc in range(up.first[unknown], up.first[unknown + 1]):
            least = min(least, up.cost[arc] + load(search.to_go, (up.higher[arc], 0)))
        store(search.to_go, (unknown, 0), least)
    return search.to_go[cch.rank[origin], search.lane[0]]  # type: ignore[no-any-return]


@inline_kernel
def _best_step(cch: CustomisedHierarchy, search: Search, node: int) -> int:
    """Give the node after `node` on the least-cost path to the destination."""
    graph = cch.graph
    least = np.inf
    best = node
    for arc in range(graph.first[node], graph.first[node + 1]):
        total = cch.cost[arc] + cost_to_go(cch, search, as_int64(graph.head[arc]))
        if total < least:
            least = total
            best = graph.head[arc]
    return best


@inline_kernel
def list_turns(
    cch: CustomisedHierarchy, search: Search, visited: Ints, mark: int, node: int, arcs: Ints, regrets: Floats
) -> int:
    """List the arcs out of a node that can still reach the destination without a loop.

    Args:
        cch: The hierarchy.
        search: A search whose destination is set.
        visited: For each node, `mark` if the trip has passed it.
        mark: The number that stands for this trip in `visited`.
        node: Where the trip is.
        arcs: Receives the arcs.
        regrets: Receives each arc's regret, which is how much dearer the trip becomes by taking it: its cost, plus the
            cost to go after it, less the cost to go now.

    Returns:
        The number of arcs written.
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
def write_least_path(cch: CustomisedHierarchy, search: Search, origin: int, path: Ints) -> int:
    """Write the least-cost path from `origin` to the destination into `path`, and give its size: 0 if there is none."""
    destination = search.destinations[search.lane[0]]
    if cost_to_go(cch, search, origin) == np.inf:
        return 0
    node = origin
    size = 1
    path[0] = node
    while node != destination:
        if size == len(cch.rank):  # costs too far apart for float32 have led in a circle
            return 0
        node = _best_step(cch, search, node)
        path[size] = node
        size += 1
    return size


PathWriter = Callable[[int, int, Ints, Ints], int]


def collect_paths(new_writer: Callable[[], PathWriter], count: int, longest: int) -> Paths:
    """Gather paths from compiled writers that run on threads.

    Args:
        new_writer: Makes one writer for each slice of the rows. `writer(start, stop, nodes, sizes)` writes paths from
            row `start` on, end to end, while `nodes` has room for the longest. It gives the row that it stopped before.
        count: The number of paths.
        longest: The most nodes that a path can have.

    Returns:
        The paths, in the order of their rows.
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


def sharing_searches(
    cch: CustomisedHierarchy, origins: Ints, destinations: Ints, find: Callable[[Ints], Paths]
) -> Paths:
    """Give the paths between some `origins` and `destinations` that `find` gives for any order of their rows.

    Trips to neighbouring destinations are put together, as they share most of their searches.
    """
    order = np.lexsort((cch.rank[origins], cch.rank[destinations]))
    return find(order).take(np.argsort(order))


def least_paths(cch: CustomisedHierarchy, origins: Ints, destinations: Ints) -> Paths:
    """Give the least-cost path for each pair of `origins` and `destinations`; an empty one if there is no way."""

    def find(rows: Ints) -> Paths:
        ends = origins[rows].astype(np.int64), destinations[rows].astype(np.int64)
        return collect_paths(lambda: partial(_write_least_paths, cch, Search.on(cch), *ends), len(rows), len(cch.rank))

    return sharing_searches(cch, origins, destinations, find)


def least_costs(cch: CustomisedHierarchy, origins: Ints, destinations: Ints) -> Floats:
    """Give the least cost for each pair of `origins` and `destinations`; infinity if there is no way."""
    costs = np.empty(len(origins), np.float32)
    origins = origins.astype(np.int64)
    destinations = destinations.astype(np.int64)

    def work(start: int, stop: int) -> None:
        reached = np.full((2, len(cch.rank)), np.inf, np.float32)
        _write_least_costs(cch, reached, origins[start:stop], destinations[start:stop], costs[start:stop])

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
    """With its first four arguments bound, this is a `PathWriter` of least-cost paths."""
    used = 0
    for row in range(start, stop):
        if used + len(cch.rank) > len(nodes):
            return row
        set_destination(cch, search, destinations[row:stop])
        sizes[row] = write_least_path(cch, search, origins[row], nodes[used:])
        used += sizes[row]
    return stop


@inline_kernel
def _write_least_costs(
    cch: CustomisedHierarchy, reached: Floats, origins: Ints, destinations: Ints, costs: Floats
) -> None:
    """Search up the elimination tree from the origin and the destination in step, always at the lower node.

    Once the two searches have met, no node that is already dearer than their best meeting is followed.
    """
    top = len(cch.rank)
    for row in range(len(origins)):
        forward = as_int64(cch.rank[origins[row]])
        backward = as_int64(cch.rank[destinations[row]])
        least = as_float32(np.inf)
        reached[0, forward] = reached[1, backward] = 0
        while min(forward, backward) < top:
            node = min(forward, backward)
            least = fast_min(least, reached[0, node] + reached[1, node])
            parent = as_int64(cch.parent[node]) if cch.parent[node] >= 0 else top
            if forward == node:
                _relax_shortcuts(cch.up, reached[0], node, least)
                forward = parent
            if backward == node:
                _relax_shortcuts(cch.down, reached[1], node, least)
                backward = parent
        costs[row] = least


@inline_kernel
def _relax_shortcuts(shortcuts: Shortcuts, reached: Floats, node: int, least: float) -> None:
    """Relax a node's shortcuts, and leave it unreached for the next search."""
    so_far = reached[node]
    reached[node] = np.inf
    if so_far < least:
        for arc in range(shortcuts.first[node], shortcuts.first[node + 1]):
            reached[shortcuts.higher[arc]] = fast_min(reached[shortcuts.higher[arc]], so_far + shortcuts.cost[arc])
