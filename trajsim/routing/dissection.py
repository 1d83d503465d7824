"""Rank roads for a contraction hierarchy by nested dissection.

The city is cut in two along as few roads as possible. Those roads rank highest, and each half is cut
again. A cut is the smallest of four maximum flows between opposite ends of the map ("inertial flow").
"""

from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, inline_kernel, kernel, offsets_of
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


def fastest_path_cch(network: RoadNetwork) -> CustomisedHierarchy:
    """Build the contraction hierarchy of `network`, and customise it for the fastest paths."""
    return hierarchy_of(network).customise(np.maximum(network.fastest_costs, LEAST_STEP_S))


def dissect(network: RoadNetwork) -> Ints:
    """Give each road of `network` its rank, from 0 for the least important."""
    tables = network.tables
    target = np.column_stack([tables.to_junction, tables.from_junction]).ravel()
    source = np.column_stack([tables.from_junction, tables.to_junction]).ravel()
    used = np.flatnonzero(np.repeat(network.allowed, 2))
    first = offsets_of(np.bincount(source[used], minlength=len(tables.junction_xy)))
    links = _Links(first, used[np.argsort(source[used], kind="stable")], target)
    along = np.ascontiguousarray((tables.junction_xy @ _DIRECTIONS.T).T)  # (directions, junctions)
    cut_at = _cut_order(links, along, np.flatnonzero(np.diff(first)))
    rank = np.empty(len(network), np.int32)
    rank[np.argsort(-cut_at, kind="stable")] = np.arange(len(network))
    return rank


@kernel
def _cut_order(links: _Links, along: Floats, junctions: Ints) -> Ints:
    """Give each road the number of the cut that severed it. A part's cut comes before those within it."""
    count = along.shape[1]
    flow = _Flow(
        np.zeros(count, np.int64),
        np.zeros(count, np.int64),
        np.zeros(count, np.int64),
        np.zeros(len(links.target), np.int64),
    )
    cut_at = np.full(len(links.target) // 2, count)
    source_side = np.zeros(count, np.bool_)
    parts = [junctions]
    cuts = 0
    while parts:
        part = parts.pop()
        if len(part) < 2:
            continue
        ends = max(1, int(_END_SHARE * len(part)))
        smallest = len(links.target)
        for direction in range(len(along)):
            ordered = part[np.argsort(along[direction][part])]
            size = _max_flow(links, flow, ordered, ends, smallest)
            if size < smallest:
                smallest = size
                source_side[part] = flow.reached_by[part] != _UNREACHED
        for junction in part:
            for link in links.link[links.first[junction] : links.first[junction + 1]]:
                other = links.target[link]
                if flow.role[other] != _OUTSIDE and source_side[other] != source_side[junction]:
                    cut_at[link // 2] = cuts
        flow.role[part] = _OUTSIDE
        parts.append(part[source_side[part]])
        parts.append(part[~source_side[part]])
        cuts += 1
    return cut_at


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
