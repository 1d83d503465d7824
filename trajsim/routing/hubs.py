"""Least costs between nodes that are near each other, from two short lists (hub labels).

Each node lists the higher nodes that it reaches by climbing the hierarchy, and those that reach it by descending, up
to a cost called the reach. A least-cost path within the reach has its highest node in its origin's first list and in
its destination's second. The lists' length depends on the reach, and not on the size of the city.
"""

from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, as_float32, as_int64, in_parallel, inline_kernel, kernel
from trajsim.routing.hierarchy import CustomisedHierarchy, Shortcuts, fast_min


class Lists(NamedTuple):
    """The hubs of the node of rank `r` are `last[r + 1]:last[r]`, cheapest first; the node itself is the first."""

    last: Ints
    hub: Ints
    cost: Floats


class Hubs(NamedTuple):
    up: Lists
    down: Lists

    @classmethod
    def of(cls, cch: CustomisedHierarchy, reach: float) -> "Hubs":
        ways = [(cch.up, cch.down), (cch.down, cch.up)]
        made = in_parallel(lambda start, stop: [_list_hubs(*way, reach) for way in ways[start:stop]], 2, least=1)
        up, down = (lists for piece in made for lists in piece)
        return cls(up, down)


class Marks(NamedTuple):
    """One thread's working memory."""

    descent: Floats  # per rank, the cost down to a destination; finite only for the destinations' hubs
    marked: Ints  # those hubs, perhaps more than once
    size: Ints  # one number: how many are in `marked`

    @classmethod
    def on(cls, hubs: Hubs, destinations: int) -> "Marks":
        """With room for so many destinations at once."""
        room = destinations * int(np.max(hubs.down.last[:-1] - hubs.down.last[1:]))
        descent = np.full(len(hubs.down.last), np.inf, np.float32)
        return cls(descent, np.empty(room, np.uint32), np.zeros(1, np.uint64))


@kernel
def _list_hubs(climb: Shortcuts, back: Shortcuts, reach: float) -> Lists:
    """From the top down, a node's hubs are those of its higher neighbours, less those with a cheaper way round."""
    nodes = len(climb.first) - 1
    last = np.zeros(nodes + 1, np.uint64)
    found = np.empty(nodes + 1, np.uint32)
    hub = np.empty(32 * nodes, np.uint32)
    cost = np.empty(32 * nodes, np.float32)
    least = np.full(nodes, np.inf, np.float32)
    for node in range(nodes - 1, -1, -1):
        least[node] = 0
        found[0] = node
        count = 1
        for arc in range(climb.first[node], climb.first[node + 1]):
            for at in range(last[climb.higher[arc] + 1], last[climb.higher[arc]]):
                total = climb.cost[arc] + cost[at]
                if total > reach:
                    break
                found[count] = hub[at]
                count += least[hub[at]] == np.inf
                least[hub[at]] = fast_min(least[hub[at]], total)
        start = end = as_int64(last[node + 1])
        if start + count > len(hub):
            hub = np.concatenate((hub, hub))
            cost = np.concatenate((cost, cost))
        for each in found[:count]:
            around = as_float32(np.inf)
            for arc in range(back.first[each], back.first[each + 1]):
                around = fast_min(around, least[back.higher[arc]] + back.cost[arc])
            if least[each] <= around:
                place = end
                end = end + 1
                while place > start and cost[place - 1] > least[each]:
                    hub[place] = hub[place - 1]
                    cost[place] = cost[place - 1]
                    place = place - 1
                hub[place] = each
                cost[place] = least[each]
        for each in found[:count]:
            least[each] = np.inf
        last[node] = end
    return Lists(last, hub[: last[0]].copy(), cost[: last[0]].copy())


@inline_kernel
def unmark(marks: Marks) -> None:
    """Drop all destinations."""
    for at in range(marks.size[0]):
        marks.descent[marks.marked[at]] = np.inf
    marks.size[0] = 0


@inline_kernel
def mark(cch: CustomisedHierarchy, hubs: Hubs, marks: Marks, destination: int, toll: float, limit: float) -> None:
    """Add a destination at which ending costs `toll` (not negative), for paths that cost up to `limit` with it."""
    down = hubs.down
    rank = cch.rank[destination]
    size = marks.size[0]
    for at in range(down.last[rank + 1], down.last[rank]):
        total = as_float32(toll) + down.cost[at]
        if total > limit:
            break
        marks.descent[down.hub[at]] = fast_min(marks.descent[down.hub[at]], total)
        marks.marked[size] = down.hub[at]
        size += np.uint64(1)
    marks.size[0] = size


@inline_kernel
def cost_nearby(cch: CustomisedHierarchy, hubs: Hubs, marks: Marks, origin: int, limit: float) -> float:
    """The least cost from `origin` to a destination. It is exact up to `limit` and the reach, and never too low."""
    up = hubs.up
    rank = cch.rank[origin]
    least = as_float32(np.inf)
    for at in range(up.last[rank + 1], up.last[rank]):
        if up.cost[at] > limit:
            break
        least = fast_min(least, up.cost[at] + marks.descent[up.hub[at]])
    return least


@inline_kernel
def best_step_nearby(cch: CustomisedHierarchy, hubs: Hubs, marks: Marks, node: int, limit: float) -> tuple[float, int]:
    """The least cost to go if one moves on from `node`, and the node to move to."""
    graph = cch.graph
    least = np.inf
    best = node
    for arc in range(graph.first[node], graph.first[node + 1]):
        left = fast_min(limit, least) - cch.cost[arc]
        total = cch.cost[arc] + cost_nearby(cch, hubs, marks, as_int64(graph.head[arc]), left)
        if total < least:
            least = total
            best = graph.head[arc]
    return least, best
