"""A table that gives the least cost between any two nodes from two of its rows.

A node's row holds its costs up the hierarchy to each of its ancestors in the elimination tree, the root first. A
least-cost path has its highest node among the common ancestors of its ends, which begin both rows. The table pays
where thousands of costs are asked for. It grows faster than the city, so a metropolis has none.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from trajsim._support import Floats, Ints, as_int64, in_parallel, inline_kernel, meanwhile, offsets_of
from trajsim.routing.hierarchy import CustomisedHierarchy, Shortcuts, fast_min
from trajsim.routing.search import least_costs

_MOST_ENTRIES = 20_000_000  # in each direction, of four bytes
_FEWEST_PAIRS = 8192


class LeastCosts:
    """Gives least costs on the hierarchy `cch`: a few by searches, and many from a table that it then keeps."""

    def __init__(self, cch: CustomisedHierarchy) -> None:
        self._cch = cch

    def __call__(self, origins: Ints, destinations: Ints) -> Floats:
        """Give the least cost for each pair of `origins` and `destinations`; infinity if there is no way."""
        if len(origins) < _FEWEST_PAIRS or (table := self._table) is None:
            return least_costs(self._cch, origins, destinations)
        costs = np.empty(len(origins), np.float32)
        starts = self._cch.rank[origins]
        ends = self._cch.rank[destinations]
        in_parallel(lambda a, b: _look_up(table, starts[a:b], ends[a:b], costs[a:b]), len(costs), least=4096)
        return costs

    @cached_property
    def _table(self) -> "_CostTable | None":
        return _CostTable.of(self._cch)


class _CostTable(NamedTuple):
    """The rows of all nodes, by rank."""

    parent: Ints
    first: Ints
    up: Floats  # from the node to each ancestor
    down: Floats  # from each ancestor to the node

    @classmethod
    def of(cls, cch: CustomisedHierarchy) -> Self | None:
        """Fill the table for `cch`, or give None if it would be too large."""
        sizes = np.empty(len(cch.rank), np.int64)
        _count_ancestors(cch.parent, sizes)
        first = offsets_of(sizes)
        if first[-1] > _MOST_ENTRIES:
            return None

        def filled(shortcuts: Shortcuts) -> Floats:
            table = np.full(first[-1], np.inf, np.float32)
            _fill(shortcuts, first, table)
            return table

        with meanwhile(lambda: filled(cch.up)) as up:
            down = filled(cch.down)
            return cls(cch.parent, first, up(), down)


@inline_kernel
def _count_ancestors(parent: Ints, sizes: Ints) -> None:
    """A node counts among its own ancestors."""
    for node in range(len(parent) - 1, -1, -1):
        sizes[node] = 1 + (sizes[parent[node]] if parent[node] >= 0 else 0)


@inline_kernel
def _fill(shortcuts: Shortcuts, first: Ints, table: Floats) -> None:
    """From the top down, make each node's row of those of its higher neighbours."""
    for node in range(len(first) - 2, -1, -1):
        row = table[first[node] : first[node + 1]]
        row[len(row) - 1] = 0
        for arc in range(shortcuts.first[node], shortcuts.first[node + 1]):
            higher = as_int64(shortcuts.higher[arc])
            above = table[first[higher] : first[higher + 1]]
            cost = shortcuts.cost[arc]
            for at in range(len(above)):
                row[at] = fast_min(row[at], cost + above[at])


@inline_kernel
def _look_up(table: _CostTable, starts: Ints, ends: Ints, costs: Floats) -> None:
    """Find the lowest common ancestor of each pair of ranks, and then the cheapest way over it or a higher one."""
    for row in range(len(costs)):
        low = min(starts[row], ends[row])
        high = max(starts[row], ends[row])
        while 0 <= low < high:
            above = table.parent[low]
            low, high = min(above, high), max(above, high)
        common = table.first[low + 1] - table.first[low] if low >= 0 else 0
        up = table.up[table.first[starts[row]] :]
        down = table.down[table.first[ends[row]] :]
        least = np.float32(np.inf).view(np.int32)
        for at in range(common):  # floats of one sign have the order of their bits, and a minimum of those vectorises
            least = min(least, np.float32(up[at] + down[at]).view(np.int32))
        costs[row] = np.int32(least).view(np.float32)
