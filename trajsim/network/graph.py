"""A directed graph in compressed rows. For roads, a node is a SUMO edge and an arc is a legal turn."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Ints, inline_kernel, offsets_of, row_of


class Graph(NamedTuple):
    """The arcs out of node `v` are `first[v]:first[v + 1]`, sorted by the node they lead to."""

    first: Ints
    head: Ints

    @classmethod
    def from_sorted_arcs(cls, tail: Ints, head: Ints, nodes: int) -> "Graph":
        return cls(offsets_of(np.bincount(tail, minlength=nodes)), head.astype(np.int32))

    @property
    def nodes(self) -> int:
        return len(self.first) - 1

    @property
    def tail(self) -> Ints:
        """The node that each arc leaves."""
        return row_of(self.first)

    def arcs_along(self, path: Ints, offsets: Ints) -> Ints:
        """For each node of some paths, the arc that led to it: -1 for a path's first, -2 if none exists."""
        arcs = np.full(len(path), -1, np.int32)
        _find_arcs(self, path, offsets, arcs)
        return arcs


@inline_kernel
def _find_arcs(graph: Graph, path: Ints, offsets: Ints, arcs: Ints) -> None:
    for row in range(len(offsets) - 1):
        for at in range(offsets[row] + 1, offsets[row + 1]):
            arcs[at] = -2
            for arc in range(graph.first[path[at - 1]], graph.first[path[at - 1] + 1]):
                if graph.head[arc] == path[at]:
                    arcs[at] = arc
