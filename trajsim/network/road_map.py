"""`RoadMap`: which roads of a new network stand for those of an old one, and what has changed about them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from trajsim._support import Array, Bools, Floats, Ints, offsets_of, row_of, take_rows
from trajsim.network.graph import NO_ARC
from trajsim.network.roads import RoadNetwork

_KNOWN = 0.5  # of a new road; if old roads cover less, it is an added one
_SAME_SPEED = 0.02
_SAME_LENGTH = 0.05  # of a length that the network sets, beside that of the shape
_NEAREST = 12
_OPPOSITE_M = 40.0  # what a road that leads the other way adds to its distance


@dataclass(frozen=True, eq=False)
class RoadMap:
    """The stretches that two networks have in common. They are sorted by old road, and then in driving order."""

    old: Ints  # per stretch, its road in the old network
    new: Ints
    old_share: Floats  # of the old road's length
    new_share: Floats
    new_place: Floats  # of its middle, from 0 to 1 along the new road
    old_xy: Floats  # (old roads, 2, 2): the two ends of each, in the new network's coordinates
    is_outside: Bools  # per old road, whether it lies beyond the cordon of a cut-out

    @property
    def is_cut_out(self) -> bool:
        """Whether the new network is a district of the old one."""
        return bool(self.is_outside.any())

    def to_arrays(self) -> dict[str, Array]:
        """Give its arrays by name, as a model file holds them."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], old: RoadNetwork, new: RoadNetwork) -> "RoadMap":
        """Open the map from the `old` network to the `new` one that `to_arrays` gave these `arrays` for."""
        opened = cls(**arrays)
        fits = all(((roads >= 0) & (roads < len(each))).all() for roads, each in ((opened.old, old), (opened.new, new)))
        if not fits or len(opened.is_outside) != len(old):
            raise ValueError("the map does not fit the networks")
        return opened


class Changes:
    """What a `RoadMap` means to one vehicle class.

    Args:
        old: The old network, as the class sees it.
        new: The new network, as the class sees it.
        road_map: Their common stretches. Only those that are open to the class in both count.
    """

    def __init__(self, old: RoadNetwork, new: RoadNetwork, road_map: RoadMap) -> None:
        self.old = old
        self.new = new
        self.road_map = road_map
        is_open = old.allowed[road_map.old] & new.allowed[road_map.new]
        self.old_road = road_map.old[is_open]  # per stretch
        self.new_road = road_map.new[is_open]
        self.old_share = road_map.old_share[is_open]
        self._offsets = offsets_of(np.bincount(self.old_road, minlength=len(old)))
        self.along_new = np.lexsort((road_map.new_place[is_open], self.new_road))  # the stretches in the new order
        self.is_known: Bools = np.bincount(self.new_road, road_map.new_share[is_open], len(new)) >= _KNOWN
        self.is_added: Bools = new.allowed & ~self.is_known
        self.is_lost: Bools = old.allowed & (np.diff(self._offsets) == 0)

    def carried(self, per_old_road: Floats) -> Floats:
        """Add up amounts `per_old_road`, such as their times, over the stretches of each new road."""
        return np.bincount(self.new_road, per_old_road[self.old_road] * self.old_share, len(self.new)).astype(float)

    def former(self, per_old_road: Floats | Ints) -> Floats:
        """Give the mean of some values `per_old_road` along each new road, or 1 where there is none."""
        length_m = self.carried(self.old.length_m)
        return np.where(length_m > 0, self.carried(per_old_road * self.old.length_m) / length_m.clip(1e-9), 1)

    @cached_property
    def old_ends(self) -> Ints:
        """For each new road, the old one that it begins on and the one that it ends on, or -1."""
        ends = np.full((2, len(self.new)), -1)
        ends[0, self.new_road[self.along_new[::-1]]] = self.old_road[self.along_new[::-1]]
        ends[1, self.new_road[self.along_new]] = self.old_road[self.along_new]
        return np.where(self.is_known, ends, -1)

    @cached_property
    def new_ends(self) -> Ints:
        """For each old road, the new one that it begins on and the one that it ends on, or -1."""
        places = np.stack([self._offsets[:-1], self._offsets[1:] - 1])
        return np.where(np.diff(self._offsets) > 0, np.append(self.new_road, -1)[places], -1)

    @cached_property
    def speed_factor(self) -> Floats:
        """For each known new road, how many times faster it is at free flow than before. It is 1 for other roads."""
        old_s = self.carried(self.old.free_flow_s)
        old_m = self.carried(self.old.length_m)
        faster = self.new.speed * old_s / old_m.clip(1e-9)
        longer = self.new.length_m / self.new.shape_length_m / self.former(self.old.length_m / self.old.shape_length_m)
        factor = faster / np.where(np.abs(longer - 1) > _SAME_LENGTH, longer, 1)
        return np.where(self.is_known & (np.abs(factor - 1) > _SAME_SPEED), factor, 1)

    @cached_property
    def lane_factor(self) -> Floats:
        """The same for the number of its lanes."""
        before = self.former(self.old.lanes)
        return np.where(self.is_known & (np.abs(self.new.lanes - before) > 0.5), self.new.lanes / before, 1)

    @cached_property
    def more_signals(self) -> Ints:
        """For each new road, 1 if it now ends at a signal, -1 if it no longer does, and otherwise 0."""
        last = self.old_ends[1]
        now, before = (each.tables.ends_at_signal for each in (self.new, self.old))
        ends_as_before = self.new_ends[1, last] == np.arange(len(self.new))
        return np.asarray((now.astype(np.int64) - (before[last] & ends_as_before)) * self.is_known)

    @cached_property
    def old_turn(self) -> Ints:
        """For each new turn, the old one; `len` of the old turns if it lies within an old road; or else -1."""
        tail = self.old_ends[1, self.new.graph.tail]
        head = self.old_ends[0, self.new.graph.head]
        turn = self.turns_between(tail.clip(0), head.clip(0))
        is_within = (tail == head) & ~self.new.is_u_turn
        return np.where((tail < 0) | (head < 0), -1, np.where(is_within, len(self.old.graph.head), turn))

    def turns_between(self, tail: Ints, head: Ints) -> Ints:
        """Give the old turn from each of the old roads `tail` to the same row of `head`, or -1."""
        return self.old.graph.arcs_between(tail, head)

    @cached_property
    def is_changed(self) -> Bools:
        """For each new road, whether its speed, its lanes or its signal differ from before."""
        return np.asarray((self.speed_factor != 1) | (self.lane_factor != 1) | (self.more_signals != 0))

    @cached_property
    def draws_traffic(self) -> Bools:
        """For each new turn, whether it is an added one or enters a road that is better in some way."""
        is_better = (self.speed_factor > 1) | (self.lane_factor > 1) | (self.more_signals < 0)
        return np.asarray((self.old_turn < 0) | is_better[self.new.graph.head])

    @cached_property
    def serving(self) -> Ints:
        """For each old road, the new one on which its trips begin and the one on which they end."""
        ends = self.new_ends.copy()
        missing = np.flatnonzero(ends[0] < 0)
        ends[:, missing] = self._nearest_serving(self.road_map.old_xy[missing])
        return ends

    @cached_property
    def nearest_old(self) -> Ints:
        """For each new road, the old one that it ends on, or else the nearest that is open to the class."""
        from scipy.spatial import KDTree

        roads = np.flatnonzero(self.old.allowed)
        nearest = roads[KDTree(self.road_map.old_xy[roads].mean(axis=1)).query(self.new.centre_xy)[1]]
        return np.asarray(np.where(self.is_known, self.old_ends[1], nearest))

    def joined_to_the_rest(self, roads: Ints) -> Ints:
        """Give some new `roads`, with the nearest that serves in place of each that is cut off from the rest."""
        lines = np.stack([self.new.start_xy, self.new.end_xy], axis=1)[roads.ravel()]
        return np.where(self.new.main_part[roads], roads, self._nearest_serving(lines).reshape(roads.shape))

    def _nearest_serving(self, lines: Floats) -> Ints:
        """For each of some `lines`, given by their two ends, find the nearest new road that is joined to the rest."""
        from scipy.spatial import KDTree

        new = self.new
        roads = np.flatnonzero(new.main_part if 2 * new.main_part.sum() >= new.allowed.sum() else new.allowed)
        distance, near = KDTree(new.centre_xy[roads]).query(lines.mean(axis=1), range(1, min(_NEAREST, len(roads)) + 1))
        heading, own = (np.arctan2(*each.T) for each in ((new.end_xy - new.start_xy)[roads], lines[:, 1] - lines[:, 0]))
        distance = distance + _OPPOSITE_M * (1 - np.cos(heading[near] - own[:, None])) / 2
        return np.asarray(roads[near[np.arange(len(lines)), distance.argmin(axis=1)]])

    def translated(self, nodes: Ints, offsets: Ints) -> tuple[Ints, Ints, Ints, Ints]:
        """Follow routes of old roads on the new network. Where it lacks a road or a turn, they have a gap.

        Args:
            nodes: The old roads of all the routes, end to end.
            offsets: Where each route begins, and where the last ends.

        Returns:
            The new roads and their offsets. Then the stretches that are passed, and for each of those its place among
            the new roads.
        """
        stretch, of_nodes = take_rows(self._offsets, nodes)
        row = row_of(of_nodes[offsets])
        road = self.new_road[stretch]
        is_next = (np.diff(road, prepend=-1) != 0) | (np.diff(row, prepend=-1) != 0)
        return road[is_next].astype(np.int32), offsets_of(is_next)[of_nodes[offsets]], stretch, np.cumsum(is_next) - 1

    def stretches_of(self, nodes: Ints) -> Ints:
        """Give how many stretches each of the old roads `nodes` has."""
        return np.asarray(np.diff(self._offsets)[nodes])

    def has_gap(self, nodes: Ints, offsets: Ints) -> Bools:
        """Tell which routes of new roads, given as `nodes` and `offsets`, are empty or take a turn that is none."""
        is_gap = self.new.graph.arcs_along(nodes, offsets) == NO_ARC
        return np.asarray((np.diff(offsets_of(is_gap)[offsets]) > 0) | (np.diff(offsets) == 0))
