"""A directed graph in compressed rows. For roads, a node is a SUMO edge and an arc is a legal turn."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Ints, inline_kernel, offsets_of, row_of

# What `Graph.arcs_along` gives in place of an arc.
PATH_START = -1
NO_ARC = -2


class Graph(NamedTuple):
    """The arcs out of node `v` are `first[v]:first[v + 1]`, sorted by the node they lead to."""

    first: Ints
    head: Ints

    @classmethod
    def from_sorted_arcs(cls, tail: Ints, head: Ints, nodes: int) -> "Graph":
        """Make a graph of `nodes` nodes from arcs `tail` -> `head` that are sorted by tail and then by head."""
        return cls(offsets_of(np.bincount(tail, minlength=nodes)), head.astype(np.int32))

    @classmethod
    def from_arcs(cls, tail: Ints, head: Ints, nodes: int) -> "Graph":
        """Make a graph of `nodes` nodes from arcs `tail` -> `head` (64-bit) in any order. Repeats count once."""
        tail, head = np.divmod(np.unique(tail * nodes + head), nodes)
        return cls.from_sorted_arcs(tail, head, nodes)

    @property
    def nodes(self) -> int:
        """The number of nodes."""
        return len(self.first) - 1

    @property
    def tail(self) -> Ints:
        """The node that each arc leaves."""
        return row_of(self.first)

    def arcs_along(self, path: Ints, offsets: Ints) -> Ints:
        """Give the arc that led to each node of some paths, which lie end to end in `path` and have these `offsets`.

        It is `PATH_START` for a path's first node, and `NO_ARC` if none exists.
        """
        arcs = np.full(len(path), PATH_START, np.int32)
        _find_arcs(self, path, offsets, arcs)
        return arcs

    def arcs_between(self, tail: Ints, head: Ints) -> Ints:
        """Give the arc from each of the nodes `tail` to the same row of `head`, or -1."""
        pairs = np.column_stack([tail, head]).ravel()
        return self.arcs_along(pairs, np.arange(0, len(pairs) + 1, 2))[1::2].clip(-1)


@inline_kernel
def _find_arcs(graph: Graph, path: Ints, offsets: Ints, arcs: Ints) -> None:
    """Scan the few arcs out of each node for the one that leads to the next node."""
    for row in range(len(offsets) - 1):
        for at in range(offsets[row] + 1, offsets[row + 1]):
            arcs[at] = NO_ARC
            for arc in range(graph.first[path[at - 1]], graph.first[path[at - 1] + 1]):
                if graph.head[arc] == path[at]:
                    arcs[at] = arc
