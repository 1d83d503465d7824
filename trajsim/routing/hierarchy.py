"""A customisable contraction hierarchy (CCH): shortcuts that depend on the graph alone, and take any costs.

Nodes are contracted in rank order, and the higher neighbours of each are joined by shortcuts. Every least-cost path
then has an equal one that goes up in rank and down again. New costs, such as those of a closure, need only a new
customisation, which works out the shortcuts' costs. In this module nodes are named by their rank.
"""

from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, as_float32, inline_kernel, kernel
from trajsim.network import Graph

_WIDEST_GAP = 32  # of depths; to sweep over it with vector instructions costs less than to begin another span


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


class _Tree(NamedTuple):
    """The elimination tree. A node's higher neighbours are all its ancestors, so their depths tell them apart."""

    depth: Ints
    postorder: Ints  # the nodes, each directly after those of its subtree
    levels: int  # the number of depths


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
        unsorted = _contract(Graph.from_arcs(low, high, graph.nodes))
        keys = np.sort(unsorted.tail.astype(np.int64) * graph.nodes + unsorted.head)
        first, higher = self._shortcuts = Graph(unsorted.first, (keys % graph.nodes).astype(np.int32))
        self._shortcut_of_arc = np.searchsorted(keys, low * graph.nodes + high)
        self._descends = (tail > head).astype(np.intp)
        self._parent = np.where(np.diff(first) > 0, np.append(higher, 0)[first[:-1]], -1).astype(np.int32)
        depth, postorder = _tree_of(self._parent)
        self._tree = _Tree(depth, postorder, int(depth.max(initial=0)) + 1)

    def customise(self, cost: Floats) -> CustomisedHierarchy:
        """Give the hierarchy customised for a positive `cost` on each arc. An infinite cost closes the arc."""
        cost = cost.astype(np.float32)
        direct = np.full((len(self._shortcuts.head), 2), np.inf, np.float32)  # upward and downward
        direct[self._shortcut_of_arc, self._descends] = cost
        _basic_customisation(self._shortcuts, self._tree, direct)
        least = direct.copy()
        _perfect_customisation(self._shortcuts, self._tree, least)
        up, down = (self._needed_shortcuts(direct, least, direction) for direction in (0, 1))
        return CustomisedHierarchy(self.graph, cost, self.rank, self._parent, up, down)

    def _needed_shortcuts(self, direct: Floats, least: Floats, direction: int) -> Shortcuts:
        """Leave out each shortcut that a way through higher nodes beats, as it is on no least-cost path."""
        first = np.zeros(self.graph.nodes + 1, np.uint32)
        room = Shortcuts(first, np.empty(len(direct) + 1, np.uint32), np.empty(len(direct) + 1, np.float32))
        _copy_needed(self._shortcuts, direct, least, direction, room)
        return Shortcuts(first, room.higher[: first[-1]].copy(), room.cost[: first[-1]].copy())


@inline_kernel
def _copy_needed(shortcuts: Graph, direct: Floats, least: Floats, direction: int, needed: Shortcuts) -> None:
    """Write each shortcut, and move on only if it is needed. A branch there would be guessed wrong half of the time."""
    count = 0
    for node in range(len(shortcuts.first) - 1):
        for arc in range(shortcuts.first[node], shortcuts.first[node + 1]):
            cost = direct[arc, direction]
            needed.higher[count] = shortcuts.head[arc]
            needed.cost[count] = cost
            count += (cost <= least[arc, direction]) & (cost < np.inf)
        needed.first[node + 1] = count


@kernel
def _contract(upward: Graph) -> Graph:
    """Find each node's higher neighbours, in any order: its own, and those of its children in the elimination tree."""
    nodes = len(upward.first) - 1
    first = np.zeros(nodes + 1, np.int64)
    higher = np.empty(4 * len(upward.head) + nodes, np.int32)
    last_child = np.full(nodes, -1)
    sibling = np.full(nodes, -1)
    listed_for = np.full(nodes, -1)
    for node in range(nodes):
        end = first[node]
        if end + nodes > len(higher):
            higher = np.concatenate((higher, np.empty_like(higher)))
        child = last_child[node]
        parent = nodes
        neighbours = upward.head[upward.first[node] : upward.first[node + 1]]
        while True:
            for other in neighbours:
                if other != node and listed_for[other] != node:
                    listed_for[other] = node
                    higher[end] = other
                    parent = min(parent, other)
                    end += 1
            if child < 0:
                break
            neighbours = higher[first[child] : first[child + 1]]
            child = sibling[child]
        first[node + 1] = end
        if parent < nodes:
            sibling[node] = last_child[parent]
            last_child[parent] = node
    return Graph(first, higher[: first[nodes]].copy())


@kernel
def _tree_of(parent: Ints) -> tuple[Ints, Ints]:
    """Give the depths and the postorder of the tree in which each node has a higher `parent`, or -1."""
    nodes = len(parent)
    size = np.ones(nodes + 1, np.int64)  # the last entry stands for the parent of the roots
    for node in range(nodes):
        size[parent[node]] += size[node]
    depth = np.zeros(nodes, np.uint32)
    postorder = np.empty(nodes, np.int32)
    free_end = np.full(nodes + 1, nodes)  # of the places that are left for a node's subtree
    for node in range(nodes - 1, -1, -1):
        if parent[node] >= 0:
            depth[node] = depth[parent[node]] + 1
        free_end[node] = free_end[parent[node]] - 1
        free_end[parent[node]] -= size[node]
        postorder[free_end[node]] = node
    return depth, postorder


@kernel
def _basic_customisation(shortcuts: Graph, tree: _Tree, cost: Floats) -> None:
    """Bottom up, let each shortcut cost no more than going through a node below both its ends.

    `between` holds, by depth, the least costs among the present node's ancestors through the nodes that are done.
    """
    first, higher = shortcuts
    levels = tree.levels
    between = np.full((levels, levels), np.inf, np.float32)
    upward_cost = np.full(levels, np.inf, np.float32)
    neighbours = np.empty(levels, np.uint32)
    room = np.empty((levels, 2), np.uint64)
    for node in tree.postorder:
        own = tree.depth[node]
        start = first[node]
        count = first[node + 1] - start
        for place in range(count):
            level = neighbours[place] = tree.depth[higher[start + place]]
            upward_cost[level] = cost[start + place, 0] = fast_min(cost[start + place, 0], between[own, level])
            cost[start + place, 1] = fast_min(cost[start + place, 1], between[level, own])
            between[own, level] = between[level, own] = np.inf
        between[own, own] = np.inf
        spans = room[: _write_spans(neighbours[:count], room)]
        for place in range(count):
            _relax(between[neighbours[place]], cost[start + place, 1], upward_cost, spans)
        for level in neighbours[:count]:
            upward_cost[level] = np.inf


@kernel
def _perfect_customisation(shortcuts: Graph, tree: _Tree, cost: Floats) -> None:
    """Top down, lower each shortcut to the true least cost between its ends.

    `between` holds, by depth, the least costs among the present node's ancestors.
    """
    first, higher = shortcuts
    levels = tree.levels
    between = np.zeros((levels, levels), np.float32)
    upward_cost = np.zeros(levels, np.float32)
    downward_cost = np.full(levels, np.inf, np.float32)
    neighbours = np.empty(levels, np.uint32)
    room = np.empty((levels, 2), np.uint64)
    for node in tree.postorder[::-1]:
        own = tree.depth[node]
        start = first[node]
        count = first[node + 1] - start
        for place in range(count):
            level = neighbours[place] = tree.depth[higher[start + place]]
            upward_cost[level] = cost[start + place, 0]
            downward_cost[level] = cost[start + place, 1]
        spans = room[: _write_spans(neighbours[:count], room)]
        for level in neighbours[:count]:
            _relax(upward_cost, upward_cost[level], between[level], spans)
            downward_cost[level] = _least_sum(between[level], downward_cost, spans)
        for place in range(count):
            level = neighbours[place]
            cost[start + place, 0] = between[own, level] = upward_cost[level]
            cost[start + place, 1] = between[level, own] = downward_cost[level]
            downward_cost[level] = np.inf


@inline_kernel
def _write_spans(levels: Ints, room: Ints) -> int:
    """Cover some descending `levels` with a few spans. Write their starts and ends into `room`, and count them."""
    count = 0
    for level in levels:
        if count == 0 or room[count - 1, 0] - level > _WIDEST_GAP:
            room[count, 1] = level + 1
            count += 1
        room[count - 1, 0] = level
    return count


@inline_kernel
def _relax(best: Floats, first_leg: float, onward: Floats, spans: Ints) -> None:
    """Lower `best` to `first_leg` plus `onward`, within some `spans`."""
    for span in range(len(spans)):
        for level in range(spans[span, 0], spans[span, 1]):
            best[level] = _vector_min(best[level], first_leg + onward[level])


@inline_kernel
def _least_sum(first_leg: Floats, onward: Floats, spans: Ints) -> float:
    """Give the least of `first_leg` plus `onward` within some `spans`."""
    least = np.float32(np.inf).view(np.int32)  # costs' bits are in the costs' order, and their least vectorises
    for span in range(len(spans)):
        for level in range(spans[span, 0], spans[span, 1]):
            least = min(least, np.float32(first_leg[level] + onward[level]).view(np.int32))
    return as_float32(np.int32(least).view(np.float32))


@inline_kernel
def _vector_min(a: float, b: float) -> float:
    """Give the lesser of two costs by their bits, which are in the same order. A loop over that vectorises."""
    return as_float32(np.int32(min(np.float32(a).view(np.int32), np.float32(b).view(np.int32))).view(np.float32))


@inline_kernel
def fast_min(a: float, b: float) -> float:
    """Give the lesser of `a` and `b` in one machine instruction. The built-in `min` also looks for NaN."""
    return a if a < b else b
