"""Which of SUMO's nodes make one junction on the ground.

A junction is a roundabout, or nodes that lie a few car lengths apart. It then takes in the slip lanes and splitter
islands around it, which add no arm to it.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import combinations, product
from typing import NamedTuple, TypeVar

import numpy as np

from trajsim._support import Bools, Floats, Ints
from trajsim.network.roads import RoadNetwork

_STAGGER_M = 25.0  # between the nodes of one junction
_MEDIAN_M = 40.0  # between the two carriageways of one street
_WIDEST_M = 60.0  # across a junction that is no roundabout, without its slip lanes
_ISLAND_M = 100.0  # from a junction to the tip of an island
_SHORTCUT = 0.95  # a slip lane is shorter than this share of the way through the junction; a block's far side is not
_PARALLEL = 30.0  # degrees

_Angle = TypeVar("_Angle", float, Floats)


def turn_between(heading: _Angle, onto: _Angle) -> _Angle:
    """Give the turn from one `heading` `onto` another in degrees, from -180 to 180. Right is positive."""
    return (onto - heading + 180) % 360 - 180


class _Link(NamedTuple):
    """A street from one node to the next at which more happens than a bend. A one-way link runs as its nodes do."""

    nodes: tuple[int, ...]
    roads: tuple[int, ...]  # in both directions
    length_m: float
    is_one_way: bool

    def beyond(self, node: int) -> int:
        """Give the end that is not this `node`."""
        return self.nodes[-1] if node == self.nodes[0] else self.nodes[0]


def junction_nodes(network: RoadNetwork, rings: Collection[int]) -> tuple[Ints, Bools]:
    """Group the nodes of a `network` whose roundabouts have the roads in `rings`.

    Returns:
        For each node, the node that stands for its junction; and for each road, whether it lies inside a junction.
    """
    links = list(_links(network))
    groups = _Groups(network, links)
    on_rings = set(rings)
    for link in links:
        if on_rings.intersection(link.roads):
            groups.unite(link.nodes[0], link.nodes[-1])
            groups.on_ring.update(link.nodes)
    for link in sorted((link for link in links if link.length_m <= _MEDIAN_M), key=lambda link: link.length_m):
        if groups.is_within_a_junction(link):
            groups.unite(link.nodes[0], link.nodes[-1])
    for node in sorted(groups.members, key=lambda node: -len(groups.arms(node))):
        if node in groups.members:
            groups.take_in_islands(node)

    group = np.array(groups.of)
    is_inner = np.zeros(len(network), np.bool_)
    for link in links:
        first, last = link.nodes[0], link.nodes[-1]
        # A street that goes far afield and comes back is two arms of the junction.
        is_direct = link.length_m <= max(2 * groups.apart_m(first, last), _STAGGER_M)
        if group[first] == group[last] and (is_direct or on_rings.intersection(link.roads)):
            group[list(link.nodes)] = group[first]
            is_inner[list(link.roads)] = True
    return group, is_inner


def _links(network: RoadNetwork) -> Iterator[_Link]:
    """Yield the links that the open roads of a `network` make."""
    start, end = network.tables.from_junction.tolist(), network.tables.to_junction.tolist()
    length_m = network.shape_length_m.tolist()
    leaving, sources = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
    for road in np.flatnonzero(network.allowed).tolist():
        leaving[start[road]].append(road)
        sources[end[road]].append(start[road])

    def is_bend(node: int) -> bool:
        before, after = sorted(sources[node]), sorted(end[road] for road in leaving[node])
        return len({*before, *after} - {node}) == 2 and (
            len(before) == len(after) == 1 or (len(before) == 2 and before == after)
        )

    bends = set(filter(is_bend, list(leaving)))
    runs = defaultdict[tuple[int, ...], list[list[int]]](list)
    for road in (road for node in leaving.keys() - bends for road in leaving[node]):
        roads = [road]
        while end[roads[-1]] in bends:
            roads.append(next(each for each in leaving[end[roads[-1]]] if end[each] != start[roads[-1]]))
        runs[start[road], *(end[each] for each in roads)].append(roads)
    for nodes, parallel in runs.items():
        back = runs.get(nodes[::-1], []) if nodes != nodes[::-1] else []
        for number, roads in enumerate(parallel):
            opposite = back[number] if number < len(back) else []
            if not opposite or nodes < nodes[::-1]:
                yield _Link(nodes, (*roads, *opposite), sum(length_m[road] for road in roads), not opposite)


class _Groups:
    """Nodes that are being united into junctions."""

    def __init__(self, network: RoadNetwork, links: list[_Link]) -> None:
        self.xy: list[list[float]] = network.tables.junction_xy.tolist()
        self.links = defaultdict[int, list[_Link]](list)
        for link in links:
            self.links[link.nodes[0]].append(link)
            self.links[link.nodes[-1]].append(link)
        self.of = list(range(len(self.xy)))
        self.members = {node: [node] for node in sorted(self.links)}
        self.on_ring: set[int] = set()

    def unite(self, node: int, other: int) -> None:
        if self.of[node] != self.of[other]:
            for each in self.members.pop(self.of[other]):
                self.of[each] = self.of[node]
                self.members[self.of[node]].append(each)

    def apart_m(self, node: int, other: int) -> float:
        return math.dist(self.xy[node], self.xy[other])

    def heading(self, node: int, onto: int) -> float:
        return math.degrees(math.atan2(self.xy[onto][0] - self.xy[node][0], self.xy[onto][1] - self.xy[node][1]))

    def arms(self, node: int) -> list[tuple[int, _Link]]:
        """Give the links that lead out of the group of a `node`, each with its end in the group."""
        own = self.members[self.of[node]]
        return [(at, link) for at in own for link in self.links[at] if self.of[link.beyond(at)] != self.of[node]]

    def is_within_a_junction(self, link: _Link) -> bool:
        """Tell whether the groups at the ends of a short `link` are parts of one junction."""
        ends = link.nodes[0], link.nodes[-1]
        if self.on_ring.intersection(ends) or any(len(self.links[end]) < 3 for end in ends):
            return False
        if max(self.apart_m(*pair) for pair in product(*(self.members[self.of[end]] for end in ends))) > _WIDEST_M:
            return False
        both = {self.of[end] for end in ends}
        sides = [[(at, arm) for at, arm in self.arms(end) if self.of[arm.beyond(at)] not in both] for end in ends]
        is_median = False
        for (at, arm), (other_at, other) in product(*sides):
            outward = self.heading(at, arm.beyond(at)), self.heading(other_at, other.beyond(other_at))
            if abs(turn_between(*outward)) >= _PARALLEL:
                continue
            if arm.is_one_way and other.is_one_way:
                is_median |= (at == arm.nodes[0]) != (other_at == other.nodes[0])
            elif self.of[arm.beyond(at)] != self.of[other.beyond(other_at)]:
                return False  # two streets leave to the same side, so a block lies between them
        return is_median or link.length_m <= _STAGGER_M

    def take_in_islands(self, node: int) -> None:
        """Add to the group of a `node` the tips of the islands around it."""
        core = list(self.members[node])
        while tips := self._island(node, core):
            for tip in tips:
                self.unite(node, tip)

    def _island(self, node: int, core: list[int]) -> list[int]:
        """Find one or two forks on the arms of a group that a one-way link joins to it or to each other."""
        arms = [
            (at, tip, link)
            for at, link in self.arms(node)
            if (tip := link.beyond(at)) not in self.on_ring
            and link.length_m <= _ISLAND_M
            and len(self.arms(tip)) == 3
            and min(self.apart_m(tip, each) for each in core) <= _ISLAND_M
        ]
        for (root, tip, link), (other_root, other_tip, other) in combinations(arms, 2):
            if self.of[tip] == self.of[other_tip]:
                if link.is_one_way or other.is_one_way:
                    return [tip]
                continue
            through_m = link.length_m + self.apart_m(root, other_root) + other.length_m
            for at, slip in self.arms(tip):
                is_slip = slip.is_one_way and slip.length_m < _SHORTCUT * through_m
                if is_slip and self.of[slip.beyond(at)] == self.of[other_tip]:
                    return [tip, other_tip]
        return []
