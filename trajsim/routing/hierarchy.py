"""A customisable contraction hierarchy (CCH): shortcuts that depend on the graph alone, and take any costs.

Nodes are contracted in rank order, and the higher neighbours of each are joined by shortcuts. Every least-cost path
then has an equal one that goes up in rank and down again. New costs, such as those of a closure, need only a new
customisation, which works out the shortcuts' costs. In this module nodes are named by their rank.
"""

from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, inline_kernel, kernel, offsets_of
from trajsim.network import Graph


class Shortcuts(NamedTuple):
    """The shortcuts between each node and higher ones, in one direction of travel."""

    first: Ints
    higher: Ints
    cost: Floats


class CustomisedHierarchy(NamedTuple):
    """A graph with a cost on each arc and each shortcut, ready for the searches in `trajsim.routing`."""

    graph: Graph
    cost: Floats
    rank: Ints
    parent: Ints  # in the elimination tree: the lowest higher neighbour, or -1. Every higher one is an ancestor.
    up: Shortcuts
    down: Shortcuts


class Hierarchy:
    """The shortcuts of `graph` when its nodes are contracted in the order `rank`."""

    def __init__(self, graph: Graph, rank: Ints) -> None:
        if not np.array_equal(np.sort(rank), np.arange(graph.nodes)):
            raise ValueError("the ranks are not an order of the nodes")
        self.graph = graph
        self.rank = rank.astype(np.int32)
        tail = self.rank[graph.tail].astype(np.int64)
        head = self.rank[graph.head].astype(np.int64)
        low = np.minimum(tail, head)
        high = np.maximum(tail, head)
        self._shortcuts = _contract(Graph.from_arcs(low, high, graph.nodes))
        first, higher = self._shortcuts
        self._lower = self._shortcuts.tail
        keys = self._lower.astype(np.int64) * graph.nodes + higher
        self._shortcut_of_arc = np.searchsorted(keys, low * graph.nodes + high)
        self._descends = (tail > head).astype(np.intp)
        self._parent = np.where(np.diff(first) > 0, np.append(higher, 0)[first[:-1]], -1).astype(np.int32)
        # For each node, the shortcuts that arrive at it from below.
        self._from_below = Graph(
            offsets_of(np.bincount(higher, minlength=graph.nodes)), np.argsort(higher, kind="stable").astype(np.int32)
        )

    def customise(self, cost: Floats) -> CustomisedHierarchy:
        """Give the hierarchy customised for a positive `cost` on each arc. An infinite cost closes the arc."""
        cost = cost.astype(np.float32)
        direct = np.full((len(self._lower), 2), np.inf, np.float32)  # upward and downward
        direct[self._shortcut_of_arc, self._descends] = cost
        _basic_customisation(self._shortcuts, self._from_below, self._lower, direct)
        least = direct.copy()
        _perfect_customisation(self._shortcuts, least)
        up, down = map(self._needed_shortcuts, direct.T, least.T)
        return CustomisedHierarchy(self.graph, cost, self.rank, self._parent, up, down)

    def _needed_shortcuts(self, direct: Floats, least: Floats) -> Shortcuts:
        """Leave out each shortcut that a way through higher nodes beats, as it is on no least-cost path."""
        kept = np.flatnonzero((direct <= least) & (direct < np.inf))
        first = np.searchsorted(kept, self._shortcuts.first).astype(np.uint32)
        return Shortcuts(first, self._shortcuts.head[kept].astype(np.uint32), direct[kept])


@kernel
def _contract(upward: Graph) -> Graph:
    """Find each node's higher neighbours: its own, and those of its children in the elimination tree."""
    nodes = len(upward.first) - 1
    first = np.zeros(nodes + 1, np.int64)
    higher = np.empty(4 * len(upward.head) + nodes, np.int32)
    last_child = np.full(nodes, -1)
    sibling = np.full(nodes, -1)
    listed_for = np.full(nodes, -1)
    for node in range(nodes):
        start = end = first[node]
        if start + nodes > len(higher):
            higher = np.concatenate((higher, np.empty_like(higher)))
        child = last_child[node]
        neighbours = upward.head[upward.first[node] : upward.first[node + 1]]
        while True:
            for other in neighbours:
                if other != node and listed_for[other] != node:
                    listed_for[other] = node
                    higher[end] = other
                    end += 1
            if child < 0:
                break
            neighbours = higher[first[child] : first[child + 1]]
            child = sibling[child]
        higher[start:end].sort()
        first[node + 1] = end
        if end > start:
            sibling[node] = last_child[higher[start]]
            last_child[higher[start]] = node
    return Graph(first, higher[: first[nodes]].copy())


@kernel
def _basic_customisation(shortcuts: Graph, from_below: Graph, lower: Ints, cost: Floats) -> None:
    """Bottom up, let each shortcut cost no more than going through a node below both its ends."""
    first, higher = shortcuts
    best = np.empty((len(first), 2), np.float32)
    for node in range(len(first) - 1):
        for arc in range(first[node], first[node + 1]):
            best[higher[arc], 0] = cost[arc, 0]
            best[higher[arc], 1] = cost[arc, 1]
        for below in from_below.head[from_below.first[node] : from_below.first[node + 1]]:
            upward_cost = cost[below, 0]
            downward_cost = cost[below, 1]
            for arc in range(np.uint64(below + 1), np.uint64(first[lower[below] + 1])):
                other = np.uint32(higher[arc])
                best[other, 0] = fast_min(best[other, 0], downward_cost + cost[arc, 0])
                best[other, 1] = fast_min(best[other, 1], cost[arc, 1] + upward_cost)
        for arc in range(first[node], first[node + 1]):
            cost[arc, 0] = best[higher[arc], 0]
            cost[arc, 1] = best[higher[arc], 1]


@kernel
def _perfect_customisation(shortcuts: Graph, cost: Floats) -> None:
    """Top down, lower each shortcut to the true least cost between its ends.

    A node's higher neighbours are all its ancestors, and `between` holds the least costs among the
    ancestors by depth. Nested dissection ranks each subtree together, so that table is rewritten one row
    and column at a time as the sweep goes down the tree.
    """
    first, higher = shortcuts
    nodes = len(first) - 1
    depth = np.zeros(nodes, np.uint32)
    for node in range(nodes - 1, -1, -1):
        if first[node + 1] > first[node]:
            depth[node] = depth[higher[first[node]]] + 1
    levels = int(depth.max()) + 1
    between = np.zeros((levels, levels), np.float32)
    holder = np.full(levels, -1)  # per depth, the node whose costs `between` holds
    level = np.empty(levels, np.uint32)
    upward_cost = np.empty(levels, np.float32)
    downward_cost = np.empty(levels, np.float32)
    for node in range(nodes - 1, -1, -1):
        start = first[node]
        count = first[node + 1] - start
        for place in range(count):
            other = higher[start + place]
            level[place] = depth[other]
            upward_cost[place] = cost[start + place, 0]
            downward_cost[place] = cost[start + place, 1]
            if holder[depth[other]] != other:
                holder[depth[other]] = other
                for arc in range(first[other], first[other + 1]):
                    between[depth[other], depth[higher[arc]]] = cost[arc, 0]
                    between[depth[higher[arc]], depth[other]] = cost[arc, 1]
        for place in range(count):
            row = between[level[place]]
            first_leg = upward_cost[place]
            least = downward_cost[place]
            for onward in range(count):
                across = row[level[onward]]
                upward_cost[onward] = fast_min(upward_cost[onward], first_leg + across)
                least = fast_min(least, across + downward_cost[onward])
            downward_cost[place] = least
        for place in range(count):
            cost[start + place, 0] = upward_cost[place]
            cost[start + place, 1] = downward_cost[place]


@inline_kernel
def fast_min(a: float, b: float) -> float:
    """Give the lesser of `a` and `b` in one machine instruction. The built-in `min` also looks for NaN."""
    return a if a < b else b
