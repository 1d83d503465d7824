"""Hub labels: least costs between nodes that are near each other, from two short lists.

A node's upward label lists the higher nodes (hubs) that it reaches by going up the hierarchy, and its downward label
those that reach it by going down, both up to a cost called the reach. A least-cost path within the reach has its
highest node in its origin's upward label and in its destination's downward one. A label's length depends on the reach,
and not on the size of the city.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, as_float32, as_int64, in_parallel, inline_kernel, kernel
from trajsim.routing.hierarchy import CustomisedHierarchy, Shortcuts, fast_min


class Labels(NamedTuple):
    """The hubs of the node of rank `r` are `last[r + 1]:last[r]`, cheapest first; the node itself is the first."""

    last: Ints
    hub: Ints
    cost: Floats


class HubLabels(NamedTuple):
    """Every node's upward and downward label."""

    up: Labels
    down: Labels

    @classmethod
    def of(cls, cch: CustomisedHierarchy, reach: float) -> "HubLabels":
        """Build the labels of `cch` for paths that cost up to `reach`."""
        directions = [(cch.up, cch.down), (cch.down, cch.up)]

        def work(start: int, stop: int) -> list[Labels]:
            return [_build_labels(forward, back, reach) for forward, back in directions[start:stop]]

        return cls._make(chain(*in_parallel(work, 2, least=1)))


class HubSearch(NamedTuple):
    """One thread's working memory for searches by hub labels."""

    descent: Floats  # per rank, the cost down to a destination; finite only for the destinations' hubs
    marked: Ints  # those hubs, perhaps more than once
    size: Ints  # one number: how many are in `marked`

    @classmethod
    def on(cls, hubs: HubLabels, destinations: int) -> "HubSearch":
        """Make the working memory for `hubs`, with room for so many `destinations` at once."""
        room = destinations * int(np.max(hubs.down.last[:-1] - hubs.down.last[1:]))
        descent = np.full(len(hubs.down.last), np.inf, np.float32)
        return cls(descent, np.empty(room, np.uint32), np.zeros(1, np.uint64))


@kernel
def _build_labels(forward: Shortcuts, back: Shortcuts, reach: float) -> Labels:
    """From the top down, merge the labels of each node's higher neighbours, less hubs with a cheaper way round."""
    nodes = len(forward.first) - 1
    last = np.zeros(nodes + 1, np.uint64)
    found = np.empty(nodes + 1, np.uint32)
    hub = np.empty(32 * nodes, np.uint32)
    cost = np.empty(32 * nodes, np.float32)
    least = np.full(nodes, np.inf, np.float32)
    for node in range(nodes - 1, -1, -1):
        least[node] = 0
        found[0] = node
        count = 1
        for arc in range(forward.first[node], forward.first[node + 1]):
            for at in range(last[forward.higher[arc] + 1], last[forward.higher[arc]]):
                total = forward.cost[arc] + cost[at]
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
            if least[each] <= around:  # insert it in order of cost
                place = end
                end += 1
                while place > start and cost[place - 1] > least[each]:
                    hub[place] = hub[place - 1]
                    cost[place] = cost[place - 1]
                    place -= 1
                hub[place] = each
                cost[place] = least[each]
        for each in found[:count]:
            least[each] = np.inf
        last[node] = end
    return Labels(last, hub[: last[0]].copy(), cost[: last[0]].copy())


@inline_kernel
def clear_nearby_destinations(search: HubSearch) -> None:
    """Drop all destinations of `search`."""
    for at in range(search.size[0]):
        search.descent[search.marked[at]] = np.inf
    search.size[0] = 0


@inline_kernel
def add_nearby_destination(
    cch: CustomisedHierarchy, hubs: HubLabels, search: HubSearch, destination: int, end_cost: float, limit: float
) -> None:
    """Add to a `search` by hub labels the node `destination`, at which ending costs `end_cost` (not negative).

    `limit` is the highest cost that is of interest, with `end_cost` included.
    """
    down = hubs.down
    rank = cch.rank[destination]
    size = search.size[0]
    for at in range(down.last[rank + 1], down.last[rank]):
        total = as_float32(end_cost) + down.cost[at]
        if total > limit:
            break
        search.descent[down.hub[at]] = fast_min(search.descent[down.hub[at]], total)
        search.marked[size] = down.hub[at]
        size += np.uint64(1)
    search.size[0] = size


@inline_kernel
def cost_nearby(cch: CustomisedHierarchy, hubs: HubLabels, search: HubSearch, origin: int, limit: float) -> float:
    """Give the least cost from `origin` to a destination of `search`.

    It is exact up to `limit` and the reach of `hubs`, and never too low.
    """
    up = hubs.up
    rank = cch.rank[origin]
    least = as_float32(np.inf)
    for at in range(up.last[rank + 1], up.last[rank]):
        if up.cost[at] > fast_min(as_float32(limit), least):  # the hubs are in order of cost
            break
        least = fast_min(least, up.cost[at] + search.descent[up.hub[at]])
    return least
