"""`Paths`: many node sequences in two arrays, and ways to rearrange them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Ints, gather_rows, inline_kernel, offsets_of, row_sums


class Paths(NamedTuple):
    """Path `i` is `nodes[offsets[i]:offsets[i + 1]]`. A path that does not exist is empty."""

    nodes: Ints
    offsets: Ints

    @classmethod
    def empty(cls, rows: int) -> "Paths":
        """Make `rows` paths that are all empty."""
        return cls(np.empty(0, np.int32), np.zeros(rows + 1, np.int64))

    @classmethod
    def concat(cls, parts: Sequence["Paths"]) -> "Paths":
        """Join the paths of several `parts`, in order."""
        sizes = np.concatenate([part.sizes for part in parts])
        return cls(np.concatenate([part.nodes for part in parts]), offsets_of(sizes))

    @property
    def rows(self) -> int:
        """The number of paths."""
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Ints:
        """The number of nodes in each path."""
        return np.diff(self.offsets)

    @property
    def origins(self) -> Ints:
        """The first node of each path. No path may be empty."""
        return self.nodes[self.offsets[:-1]]

    @property
    def destinations(self) -> Ints:
        """The last node of each path. No path may be empty."""
        return self.nodes[self.offsets[1:] - 1]

    def take(self, rows: Ints) -> "Paths":
        """Give the paths at the row numbers `rows`, in that order."""
        sizes = self.offsets[rows + 1] - self.offsets[rows]
        return Paths(gather_rows(self.nodes, self.offsets, rows), offsets_of(sizes))

    def with_rows(self, rows: Ints, others: "Paths") -> "Paths":
        """Give these paths with those at the row numbers `rows` replaced by `others`, one for one."""
        source = np.arange(self.rows)
        source[rows] = self.rows + np.arange(len(rows))
        return Paths.concat([self, others]).take(source)

    def without_loops(self) -> "Paths":
        """Give these paths with their loops cut out: wherever one comes back to a node, what lay between goes."""
        nodes = np.empty(len(self.nodes), np.int32)
        offsets = np.zeros(len(self.offsets), np.int64)
        _erase_loops(self, np.full(self.nodes.max(initial=0) + 1, -1), nodes, offsets)
        return Paths(nodes[: offsets[-1]], offsets)


def differing_routes(first: Paths, second: Paths) -> Bools:
    """Tell for each row whether the `first` paths and the `second` differ."""
    differs = first.sizes != second.sizes
    rows = np.flatnonzero(~differs)
    some = first.take(rows)
    differs[rows] = row_sums(some.nodes != second.take(rows).nodes, some.offsets) > 0
    return np.asarray(differs)


@inline_kernel
def _erase_loops(paths: Paths, place_of: Ints, nodes: Ints, offsets: Ints) -> None:
    """Copy each path into `nodes`, and on meeting a node again, rewind to its place.

    `place_of` is never cleared, so an entry counts only if it lies in this path and that place still holds the node.
    """
    end = 0
    for row in range(len(offsets) - 1):
        for node in paths.nodes[paths.offsets[row] : paths.offsets[row + 1]]:
            if offsets[row] <= place_of[node] < end and nodes[place_of[node]] == node:
                end = place_of[node]
            nodes[end] = node
            place_of[node] = end
            end += 1
        offsets[row + 1] = end
