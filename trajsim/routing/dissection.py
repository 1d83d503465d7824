"""Rank roads for a contraction hierarchy by nested dissection.

The city is cut in two along as few roads as possible. Those roads rank highest, and each half is cut
again. A cut is the smallest of four maximum flows between opposite ends of the map ("inertial flow").
"""

from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, inline_kernel, offsets_of
from trajsim.network import RoadNetwork
from trajsim.routing.hierarchy import CustomisedHierarchy, Hierarchy

_END_SHARE = 0.3  # of a part's junctions, at each end, that a cut must keep apart
LEAST_STEP_S = 0.05  # routing needs every step to cost something
_DIRECTIONS = np.array([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0], [1.0, -1.0]])
_OUTSIDE, _INSIDE, _SOURCE, _SINK = range(4)  # a junction's role in the part that is being cut
_UNREACHED = -1
_AT_SOURCE = -2


class _Links(NamedTuple):
    """Roads as undirected links: link `2 * road` follows the road and `2 * road + 1` runs against it."""

    first: Ints  # per junction, into `link`
    link: Ints
    target: Ints  # per link


class _Flow(NamedTuple):
    """The working memory of a maximum flow in which every link has a capacity of 1."""

    role: Ints  # per junction
    reached_by: Ints  # per junction, the link that the search came along, or _UNREACHED or _AT_SOURCE
    queue: Ints
    residual: Ints  # per link, the capacity left


def hierarchy_of(network: RoadNetwork) -> Hierarchy:
    """Build the contraction hierarchy of the legal turns of `network`."""
    return Hierarchy(network.graph, dissect(network))


def fastest_path_cch(network: RoadNetwork, road_s: Floats | None = None) -> CustomisedHierarchy:
    """Build the contraction hierarchy of `network` for the fastest paths, at free flow or else by these `road_s`."""
    costs = network.fastest_costs if road_s is None else network.turn_penalty_s + road_s[network.graph.head]
    return hierarchy_of(network).customise(np.maximum(costs, LEAST_STEP_S))


def dissect(network: RoadNetwork) -> Ints:
    """Give each road of `network` its rank, from 0 for the least important."""
    tables = network.tables
    target = np.column_stack([tables.to_junction, tables.from_junction]).ravel()
    source = np.column_stack([tables.from_junction, tables.to_junction]).ravel()
    used = np.flatnonzero(np.repeat(network.allowed, 2))
    first = offsets_of(np.bincount(source[used], minlength=len(tables.junction_xy)))
    links = _Links(first, used[np.argsort(source[used], kind="stable")], target)
    junctions = np.flatnonzero(np.diff(first))
    orders = junctions[np.argsort(_DIRECTIONS @ tables.junction_xy[junctions].T, axis=1, kind="stable")]
    count = len(tables.junction_xy)
    role, reached_by, queue = np.zeros((3, count), np.int64)
    flow = _Flow(role, reached_by, queue, np.zeros(len(target), np.int64))
    cut_at = np.full(len(network), count)
    _cut_up(links, flow, orders, np.zeros(count + 1, np.int64), np.zeros(count, np.bool_), cut_at)
    rank = np.empty(len(network), np.int32)
    rank[np.argsort(-cut_at, kind="stable")] = np.arange(len(network))
    return rank


@inline_kernel
def _cut_up(links: _Links, flow: _Flow, orders: Ints, starts: Ints, source_side: Bools, cut_at: Ints) -> None:
    """Write the number of the cut that severs each road into `cut_at`. A part's cut comes before those within it.

    `orders` lists the junctions along each direction, and a part is the same slice of each list.
    `starts` is the stack of the parts that are left, each of which ends where the next begins.
    """
    stop = orders.shape[1]
    parts = 1
    cuts = 0
    while parts:
        start = starts[parts - 1]
        if stop - start < 2:
            stop = start
            parts -= 1
            continue
        part = orders[0, start:stop]
        ends = max(1, int(_END_SHARE * len(part)))
        smallest = len(links.target)
        for direction in range(len(orders)):
            size = _max_flow(links, flow, orders[direction, start:stop], ends, smallest)
            if size < smallest:
                smallest = size
                for junction in part:
                    source_side[junction] = flow.reached_by[junction] != _UNREACHED
        for junction in part:
            for link in links.link[links.first[junction] : links.first[junction + 1]]:
                other = links.target[link]
                if flow.role[other] != _OUTSIDE and source_side[other] != source_side[junction]:
                    cut_at[link // 2] = cuts
        for junction in part:
            flow.role[junction] = _OUTSIDE
        for direction in range(len(orders)):
            starts[parts] = start + _move_to_the_front(orders[direction, start:stop], source_side, flow.queue)
        parts += 1
        cuts += 1


@inline_kernel
def _move_to_the_front(junctions: Ints, is_chosen: Bools, others: Ints) -> int:
    """Put first those `junctions` that are chosen, in their order, and count them. `others` is room for the rest."""
    count = 0
    for place, junction in enumerate(junctions):
        if is_chosen[junction]:
            junctions[count] = junction
            count += 1
        else:
            others[place - count] = junction
    for place in range(count, len(junctions)):
        junctions[place] = others[place - count]
    return count


@inline_kernel
def _max_flow(links: _Links, flow: _Flow, ordered: Ints, ends: int, enough: int) -> int:
    """Give the maximum flow from the first `ends` junctions of `ordered` to the last `ends`.

    Each round is a breadth-first search for augmenting paths, and what the last one reaches is the source side of a
    minimum cut. The count stops at `enough`.
    """
    for place, junction in enumerate(ordered):
        if place < ends:
            flow.role[junction] = _SOURCE
        else:
            flow.role[junction] = _INSIDE if place < len(ordered) - ends else _SINK
        for link in links.link[links.first[junction] : links.first[junction + 1]]:
            flow.residual[link] = 1
    total = 0
    while total < enough:
        for place, junction in enumerate(ordered):
            flow.reached_by[junction] = _AT_SOURCE if place < ends else _UNREACHED
            flow.queue[place] = junction
        before = total
        done = 0
        queued = ends
        while done < queued:
            junction = flow.queue[done]
            done += 1
            for link in links.link[links.first[junction] : links.first[junction + 1]]:
                other = links.target[link]
                if flow.role[other] == _OUTSIDE or flow.residual[link] == 0:
                    continue
                if flow.role[other] == _SINK:
                    total += _augment(links, flow, link)
                elif flow.reached_by[other] == _UNREACHED:
                    flow.reached_by[other] = link
                    flow.queue[queued] = other
                    queued += 1
        if total == before:
            break
    return total


@inline_kernel
def _augment(links: _Links, flow: _Flow, last: int) -> int:
    """Send one unit along the search's path to link `last` and give 1, or give 0 if that path is already full."""
    link = last
    while link >= 0:
        if flow.residual[link] == 0:
            return 0
        link = flow.reached_by[links.target[link ^ 1]]
    link = last
    while link >= 0:
        flow.residual[link] -= 1
        flow.residual[link ^ 1] += 1
        link = flow.reached_by[links.target[link ^ 1]]
    return 1
