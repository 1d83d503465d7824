"""Carry finished trips onto another network: clipped at a cordon, and repaired only around what is gone."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import (
    Balance,
    Bools,
    Floats,
    Ints,
    Report,
    nonzero,
    offsets_of,
    ranges,
    row_cumsums,
    row_of,
    row_sums,
)
from trajsim.data.legs import as_legs
from trajsim.data.trip_ids import distinct_ids
from trajsim.data.trips import Trips
from trajsim.network import Changes, RoadMap, RoadNetwork, passes_any
from trajsim.network.graph import NO_ARC
from trajsim.routing import LEAST_STEP_S, CustomisedHierarchy, Legs, Paths, fastest_path_cch, hierarchy_of, least_paths

_WINDOWS_M = (0.0, 300.0, 1500.0, np.inf)  # before and after a gap, within which a route may leave its old way
_DETOUR = 2.0  # a bridge is taken if it is under this many times as long as the straight line, and a little more
_SHORT_M = 60.0
_FASTEST = 0.5  # of the free-flow time; no changed road is driven faster
OUTSIDE = "never enters the network"
CUT_OFF = "cut off from its destination"

Reroute = Callable[[Trips, RoadNetwork, Ints], Paths]  # from trips, their new network and their ends there to routes


class _Routes(NamedTuple):
    """Routes on the new network, with the seconds on each road. Those are NaN on a road that is new to its trip."""

    paths: Paths
    spent_s: Floats

    def take(self, rows: Ints) -> "_Routes":
        return self.spliced(self.paths.offsets[rows][:, None], self.paths.sizes[rows][:, None])

    def spliced(self, starts: Ints, sizes: Ints) -> "_Routes":
        """Make a route of each row of ranges of these roads."""
        places = ranges(starts.ravel(), sizes.ravel())[0]
        return _Routes(Paths(self.paths.nodes[places], offsets_of(sizes.sum(axis=1))), self.spent_s[places])

    def followed_by(self, other: "_Routes") -> "_Routes":
        return _Routes(Paths.concat([self.paths, other.paths]), np.concatenate([self.spent_s, other.spent_s]))

    def with_rows(self, rows: Ints, others: "_Routes") -> "_Routes":
        source = np.arange(self.paths.rows)
        source[rows] = self.paths.rows + np.arange(len(rows))
        return self.followed_by(others).take(source)


def _untimed(paths: Paths) -> _Routes:
    return _Routes(paths, np.full(len(paths.nodes), np.nan))


class Carrier:
    """Carries trips from one network onto another.

    Args:
        old: The network of the trips.
        new: The one to carry them onto.
        road_map: What the two have in common.
        reroute: It gives the routes that trips would choose now, which those that a change concerns then take.
            Without it each keeps its route wherever that can still be driven.
    """

    def __init__(
        self, old: RoadNetwork, new: RoadNetwork, road_map: RoadMap, *, reroute: Reroute | None = None
    ) -> None:
        self._old = old
        self._new = new
        self._road_map = road_map
        self._reroute = reroute
        self._by_class: dict[str, _ClassCarrier] = {}

    def __call__(self, trips: Trips) -> Trips:
        """Carry some `trips`. Their report counts what became of them. A trip that enters twice becomes two."""
        pieces, never_inside = _clipped(trips, self._road_map.is_outside)
        counts = Counter[str]()
        tables = [Trips.from_routes(self._new, [])]
        kept: list[Ints] = [np.empty(0, np.int64)]
        for rows, some in pieces.by_class():
            vclass = some.network.vclass
            if vclass not in self._by_class:
                changes = Changes(self._old.view(vclass), self._new.view(vclass), self._road_map)
                self._by_class[vclass] = _ClassCarrier(changes, reroute=self._reroute)
            paths, exit_s = self._by_class[vclass].carried(some, counts)
            whole = np.flatnonzero(paths.sizes)
            tables.append(Trips(self._new, some.trip_id.take(whole), some.depart_ms[whole], *paths.take(whole), exit_s))
            kept.append(rows[whole])
        order = np.argsort(np.concatenate(kept))
        rows = np.concatenate(kept)[order]
        extras = {name: column.take(rows) for name, column in pieces.extras.items()}
        left_out = nonzero({OUTSIDE: never_inside, CUT_OFF: len(pieces) - len(rows)})
        entries = len(pieces) - (len(trips) - never_inside)
        figures = {"trips": len(rows), "later_entries": entries, **counts, "left_out": left_out}
        report = Report(figures, trips=Balance(len(trips) + entries, len(rows), left_out))
        carried = replace(Trips.concat(tables)[order], provenance=trips.provenance)
        return replace(carried, extras=extras, report=report, days_off=trips.days_off, reading=trips.reading)


def _clipped(trips: Trips, is_outside: Bools) -> tuple[Trips, int]:
    """Give the pieces of `trips` within the cordon, each departing when it enters, and count the trips without any."""
    if not is_outside.any():
        return trips, 0
    inside = ~is_outside[trips.edges]
    begins = inside & ~np.roll(inside, 1)
    begins[trips.offsets[:-1]] = inside[trips.offsets[:-1]]
    starts = np.flatnonzero(begins)
    row = np.searchsorted(trips.offsets, starts, side="right") - 1
    offsets = np.append(np.flatnonzero(begins[inside]), inside.sum())
    enter_s = trips.enter_s[starts]
    exit_s = trips.exit_s[inside] - np.repeat(enter_s, np.diff(offsets))
    pieces = as_legs(trips, Legs(row, enter_s.astype(float), Paths(trips.edges[inside], offsets), exit_s))
    extras = dict(pieces.extras)
    if (is_later := np.diff(row, prepend=-1) == 0).any() and trips.provenance == "real":
        first = pc.if_else(is_later, pieces.trip_id, None)
        extras["piece_of"] = pc.coalesce(extras.get("piece_of", pa.nulls(len(row), pa.string())), first)
    return replace(pieces, trip_id=distinct_ids(pieces.trip_id), extras=extras), len(trips) - len(np.unique(row))


def concerned(changes: Changes, kept: Paths, drawn: Paths) -> Bools:
    """Tell which trips take their newly `drawn` route under some `changes`, and not the one `kept` from before.

    They do if the old one passes a changed road, or if the new one takes what is added or better.
    """
    turn = changes.new.graph.arcs_along(*drawn)
    is_drawn_in = row_sums(np.append(changes.draws_traffic, False)[turn.clip(-1)], drawn.offsets) > 0
    return np.asarray(is_drawn_in | (row_sums(changes.is_changed[kept.nodes], kept.offsets) > 0))


class _ClassCarrier:
    """Carries the trips of one vehicle class."""

    def __init__(self, changes: Changes, *, reroute: Reroute | None) -> None:
        self._changes = changes
        self._network = changes.new
        self._reroute = reroute

    @cached_property
    def _cch(self) -> CustomisedHierarchy:
        return fastest_path_cch(self._network)

    @cached_property
    def _lane_by_lane(self) -> CustomisedHierarchy:
        """The same without the turns that need a lane change which is forbidden."""
        network = self._network
        turns = network.graph.arcs_between(*np.array([run[-2:] for run in network.impossible_runs]).T)
        costs = network.fastest_costs.clip(LEAST_STEP_S)
        costs[turns[turns >= 0]] = np.inf
        return hierarchy_of(network).customise(costs)

    def carried(self, trips: Trips, counts: Counter[str]) -> tuple[Paths, Floats]:
        """Give the routes of `trips`, which are empty where there is no way, and their times. Add to the `counts`."""
        changes = self._changes
        network = self._network
        ends = changes.serving[[[0], [1]], [trips.first_edge, trips.last_edge]]
        is_moved = changes.is_lost[[trips.first_edge, trips.last_edge]]
        routes = self._between(ends, self._translated(trips))
        is_repaired = changes.has_gap(*routes.paths)
        routes = self._repaired(routes)
        if len(rows := np.flatnonzero(routes.paths.sizes == 0)):  # an end is cut off from the rest of the network
            joined = changes.joined_to_the_rest(ends[:, rows])
            is_moved[:, rows] |= joined != ends[:, rows]
            ends[:, rows] = joined
            routes = routes.with_rows(rows, _untimed(least_paths(self._cch, *ends[:, rows])))
        if self._reroute:
            chosen = self._reroute(trips, network, ends)
            rows = np.flatnonzero(is_repaired | concerned(changes, routes.paths, chosen))
            routes = routes.with_rows(rows, _untimed(chosen.take(rows)))
        if network.impossible_runs and len(rows := np.flatnonzero(passes_any(network.impossible_runs, *routes.paths))):
            is_repaired[rows] = True
            routes = routes.with_rows(rows, _untimed(least_paths(self._lane_by_lane, *ends[:, rows])))
        paths = routes.paths
        counts["routes_repaired"] += int(np.sum(is_repaired & (paths.sizes > 0)))
        counts["ends_moved"] += int(np.sum(is_moved & (paths.sizes > 0)))
        pace = trips.duration_s / row_sums(trips.network.free_flow_s[trips.edges], trips.offsets)
        usual_s = network.free_flow_s[paths.nodes] * pace[row_of(paths.offsets)]
        spent_s = np.where(np.isnan(routes.spent_s), usual_s, routes.spent_s)
        return paths, row_cumsums(spent_s, paths.offsets).astype(np.float32)

    def _translated(self, trips: Trips) -> _Routes:
        """Follow `trips` on the new roads. A road whose speed has changed takes that much longer or shorter."""
        changes = self._changes
        nodes, offsets, stretch, place = changes.translated(*trips.paths)
        old_s = np.repeat(trips.exit_s.astype(float) - trips.enter_s, changes.stretches_of(trips.edges))
        covered = np.bincount(changes.old_road, changes.old_share)[changes.old_road[stretch]]
        spent_s = np.bincount(place, old_s * changes.old_share[stretch] / covered, len(nodes)).astype(float)
        free_flow_s = self._network.free_flow_s[nodes]
        more_s = free_flow_s * (1 - changes.speed_factor[nodes])
        return _Routes(
            Paths(nodes, offsets), np.where(more_s, (spent_s + more_s).clip(_FASTEST * free_flow_s), spent_s)
        )

    def _between(self, ends: Ints, routes: _Routes) -> _Routes:
        """Put each trip's two `ends` before and after its route, where that does not begin or end on them."""
        paths = routes.paths
        nodes = np.append(paths.nodes, -1)
        is_empty = paths.sizes == 0
        lacks_first = is_empty | (nodes[paths.offsets[:-1]] != ends[0])
        lacks_last = np.where(is_empty, ends[0], nodes[paths.offsets[1:] - 1]) != ends[1]
        places = len(paths.nodes) + np.arange(ends.size).reshape(ends.shape)
        both = routes.followed_by(_untimed(Paths(ends.ravel().astype(np.int32), np.array([0, ends.size]))))
        starts = np.column_stack([places[0], paths.offsets[:-1], places[1]])
        return both.spliced(starts, np.column_stack([lacks_first, paths.sizes, lacks_last]))

    def _repaired(self, routes: _Routes) -> _Routes:
        """Bridge the gaps in `routes`, one of each in a round. A route is left empty if one has no bridge."""
        rows = np.flatnonzero(self._changes.has_gap(*routes.paths))
        if not len(rows):
            return routes
        done = []
        broken = routes.take(rows)
        while len(rows):
            broken = self._first_gap_bridged(broken)
            goes_on = self._changes.has_gap(*broken.paths) & (broken.paths.sizes > 0)
            done.append((rows[~goes_on], broken.take(np.flatnonzero(~goes_on))))
            rows = rows[goes_on]
            broken = broken.take(np.flatnonzero(goes_on))
        repaired = reduce(_Routes.followed_by, (some for _, some in done))
        return routes.with_rows(np.concatenate([each for each, _ in done]), repaired)

    def _first_gap_bridged(self, routes: _Routes) -> _Routes:
        """Bridge each route's first gap by the fastest way, from ever farther before it until that is a direct one."""
        network = self._network
        nodes, offsets = routes.paths
        gaps = np.flatnonzero(network.graph.arcs_along(nodes, offsets) == NO_ARC)
        after = gaps[np.searchsorted(gaps, offsets[:-1])]
        along_m = np.cumsum(network.length_m[nodes])
        leave = after - 1
        rejoin = after.copy()
        bridges = Paths.empty(len(after))
        waiting = np.arange(len(after))
        for window_m in _WINDOWS_M:
            first = np.searchsorted(along_m, along_m[after[waiting] - 1] - window_m).clip(offsets[waiting])
            last = np.searchsorted(along_m, along_m[after[waiting]] + window_m).clip(None, offsets[waiting + 1] - 1)
            found = least_paths(self._cch, nodes[first], nodes[last])
            inner_m = row_sums(network.length_m[found.nodes], found.offsets) - network.length_m[
                nodes[[first, last]]
            ].sum(0)
            straight_m = np.linalg.norm(network.start_xy[nodes[last]] - network.end_xy[nodes[first]], axis=1)
            is_good = (found.sizes > 0) & (inner_m <= _DETOUR * straight_m + _SHORT_M)
            is_good |= (found.sizes > 0) & (window_m >= _WINDOWS_M[-2])
            bridges = bridges.with_rows(waiting[is_good], found.take(np.flatnonzero(is_good)))
            leave[waiting[is_good]] = first[is_good]
            rejoin[waiting[is_good]] = last[is_good]
            waiting = waiting[~is_good]
        # The bridge's own first and last road are those of the route, which keep their times.
        starts = np.column_stack([offsets[:-1], len(nodes) + bridges.offsets[:-1] + 1, rejoin + (bridges.sizes == 1)])
        sizes = np.column_stack([leave + 1 - offsets[:-1], (bridges.sizes - 2).clip(0), offsets[1:] - starts[:, 2]])
        return routes.followed_by(_untimed(bridges)).spliced(starts, sizes * (bridges.sizes > 0)[:, None])
