"""The delays that drivers see: for each turn, by the slice of time in which they depart."""

import numpy as np
from scipy.sparse import csr_array

from trajsim._support import Floats, Ints, has_next, row_of
from trajsim.data import Trips
from trajsim.loading import LinkFlows
from trajsim.loading.capacity import lone_delay_s
from trajsim.loading.queues.lanes import Layout
from trajsim.loading.surroundings import Surroundings
from trajsim.network import Changes, Graph, RoadNetwork
from trajsim.routing import Paths

_SLICE_MS = 300_000
_MOST_SLICES = 96
_PRIOR = 0.5  # vehicles; what a turn's lanes, and what its signal, count beside those who took it


class Slices:
    """Cuts the departures of some `trips` into slices of five minutes, or of more if they span over eight hours."""

    def __init__(self, trips: Trips) -> None:
        self.zero_ms = int(trips.depart_ms.min()) // _SLICE_MS * _SLICE_MS
        span_ms = int(trips.depart_ms.max()) - self.zero_ms
        self.length_ms = _SLICE_MS * (span_ms // (_SLICE_MS * _MOST_SLICES) + 1)
        self.count = span_ms // self.length_ms + 1

    def of(self, trips: Trips) -> Ints:
        """Give the slice of each of some `trips`. One that departs outside them all has the nearest."""
        return np.asarray((trips.depart_ms - self.zero_ms) // self.length_ms).clip(0, self.count - 1)


class Turns:
    """The turns of a `network` for all classes. The end of a trip on a road counts as one more turn from it.

    A table of delays has a row for each slice and a column for each of these. It holds the seconds on the road before
    the turn, beyond those at the speed limit.
    """

    def __init__(self, network: RoadNetwork) -> None:
        tables = network.tables
        self.graph = Graph.from_sorted_arcs(tables.turn_from, tables.turn_to, len(network))
        self.road = np.append(tables.turn_from, np.arange(len(network)))

    def __len__(self) -> int:
        return len(self.road)

    def along(self, paths: Paths) -> Ints:
        """Give the turn by which each road of some `paths` is left."""
        onward = np.roll(self.graph.arcs_along(*paths), -1)
        return np.where(has_next(paths.offsets) & (onward >= 0), onward, len(self.graph.head) + paths.nodes)

    def between(self, tail: Ints, head: Ints) -> Ints:
        """Give the turn from each of the roads `tail` to the same row of `head`. Without one, it is the tail's end."""
        turn = self.graph.arcs_between(tail, head)
        return np.where(turn >= 0, turn, len(self.graph.head) + tail)

    def carried(self, delays: Floats, changes: Changes) -> Floats:
        """Carry a table of `delays` on these turns onto the new network of some `changes`.

        A new turn has the delay of the old one that it stands for. A road's inner pieces have none, as new roads do.
        """
        new = Turns(changes.new)
        tail = changes.old_ends[1, new.road]
        head = np.append(changes.old_ends[0, new.graph.head], np.full(len(changes.new), -1))
        ends_with_it = (tail >= 0) & (changes.new_ends[1, tail] == new.road)
        old = self.between(tail.clip(0), np.where(head < 0, tail, head).clip(0))
        return np.asarray(delays[:, old] * ends_with_it, np.float32)


class DelayReader:
    """Makes tables of delays, by these `slices`, from loadings in some `surroundings` at about the second `time_s`.

    A turn that few took in a slice has the delay of the best lane that it is made from. A lane that few took has the
    delay of a lone car.
    """

    def __init__(self, surroundings: Surroundings, slices: Slices, time_s: float) -> None:
        self.slices = slices
        self.turns = turns = Turns(surroundings.network)
        layout = Layout.of(surroundings.network)
        is_of_a_road = ~layout.lanes["is_bay"][layout.links["lane"]]
        links = layout.links[is_of_a_road]
        lanes = np.flatnonzero(~layout.lanes["is_bay"])
        # One entry for each way from a lane into a turn, in the order of the turns.
        turn = turns.between(layout.lanes["road"][links["lane"]], links["to_road"])
        turn = np.append(turn, len(turns.graph.head) + layout.lanes["road"][lanes])
        order = np.argsort(turn, kind="stable")
        self._lane = np.append(links["lane"], lanes)[order]
        self._first = np.searchsorted(turn[order], np.arange(len(turns)))
        lone_s = np.append(lone_delay_s(layout, surroundings.plans, time_s)[is_of_a_road], 0 * lanes)[order]
        self.lone_s: Floats = np.minimum.reduceat(lone_s, self._first).astype(np.float32)
        share = 1 / np.bincount(turn)[turn[order]]
        self._to_lanes = csr_array((share, (self._lane, turn[order])), (len(lanes), len(turns)))

    def __call__(self, flows: LinkFlows) -> Floats:
        """Give the table of some `flows`. The wait to enter the network counts for a trip's first turn."""
        trips = flows.trips
        delay_s = flows.delay_s.astype(float)
        delay_s[trips.offsets[:-1]] += flows.waiting_s
        is_seen = flows.is_reached.copy()
        is_seen[trips.offsets[:-1]] = True
        turn = self.turns.along(trips.paths)
        cell = (self.slices.of(trips)[row_of(trips.offsets)] * len(self.turns) + turn)[is_seen]
        shape = self.slices.count, len(self.turns)
        vehicles = np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape)
        beyond_s = np.bincount(cell, (delay_s - self.lone_s[turn])[is_seen], vehicles.size).reshape(shape)
        of_lane = (self._to_lanes @ beyond_s.T) / (self._to_lanes @ vehicles.T + _PRIOR)
        prior_s = np.minimum.reduceat(of_lane[self._lane], self._first).T
        return np.asarray(self.lone_s + (beyond_s + _PRIOR * prior_s) / (vehicles + _PRIOR), np.float32)
