"""Where tracks leave the mapped roads, and where they come back."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, norms, ranges, row_of
from trajsim.matching.candidates import Candidates, RoadGrid, candidates_for, is_far_from_roads
from trajsim.matching.waypoints import MOVING, STAYPOINT, Waypoints
from trajsim.network import RoadNetwork

_OFF_MAP_M = 300.0  # a run that travels this far with no road near it has left the map
_LONG_STEP_M = 100.0  # a longer step off the map is followed up to the map's edge
_FASTEST_STEP = 45.0  # m/s
_PROBE_EVERY_M = 20.0
_MOST_PROBES = 250
_ON_A_ROAD_M = 20.0
_BESIDE_A_ROAD_M = 28.0  # for a sparse fix, of which more would be lost


class OnTheMap(NamedTuple):
    """The waypoints that have a road near them, and those that were added at the map's edge."""

    points: Waypoints
    states: Candidates
    row: Ints  # per point, its number among all the waypoints; -1 for an added one
    travelled_m: Floats  # per point, along the line through all the waypoints
    after_a_gap: Bools  # per point, whether a waypoint off the roads comes just before it
    crosses: Bools  # per point, whether the track leaves the map after it, or has just come onto it
    drives_off: Bools  # per point, whether the track then drives on off the map, and not just into a yard

    def take(self, rows: Ints) -> "OnTheMap":
        """Give the points at `rows`."""
        return OnTheMap._make([self.points.take(rows), self.states.take(rows), *(column[rows] for column in self[2:])])


def on_the_map(network: RoadNetwork, grid: RoadGrid, points: Waypoints) -> OnTheMap:
    """Keep the waypoints that are near a road, and begin a new run wherever a track comes back onto the map."""
    states = candidates_for(grid, points.xy)
    on_road = states.size > 0
    is_away, is_long_away = _is_away(grid, points, on_road)
    # Just outside the map's edge, a fix still has roads within the radius. It is on none of them.
    is_short = points.step_m <= _LONG_STEP_M
    is_dense = np.append(is_short, False)[: len(on_road)] | np.append(False, is_short)[: len(on_road)]
    is_beside = ~on_road | (states.distance_m[:, 0] > np.where(is_dense, _ON_A_ROAD_M, _BESIDE_A_ROAD_M))
    stretch = np.cumsum(~is_beside | points.begins)
    is_away, is_long_away = ((np.bincount(stretch, each)[stretch] > 0) & is_beside for each in (is_away, is_long_away))
    on_road &= ~is_away
    same_run = ~points.begins[1:]
    leaves = np.flatnonzero(on_road[:-1] & is_away[1:] & same_run)
    returns = np.flatnonzero(is_away[:-1] & on_road[1:] & same_run) + 1
    inside = np.concatenate([leaves, returns])
    outside = np.concatenate([leaves + 1, returns - 1])
    crossings, found = _crossings(network, grid, points, inside, outside)

    kept = np.flatnonzero(on_road)
    place = np.concatenate([kept, (inside + (outside - inside) / 4)[found]])  # an added point lies beside its waypoint
    order = np.argsort(place)
    beside = np.rint(place[order]).astype(np.int64)
    is_added = order >= len(kept)
    merged = points.take(beside)
    states = states.take(beside)
    for column, added in zip((*merged, *states), (*crossings, *candidates_for(grid, crossings.xy)), strict=True):
        column[is_added] = added[order[is_added] - len(kept)]
    run = np.cumsum(points.begins | is_away)[beside]
    crosses = np.zeros(len(on_road), np.bool_)
    crosses[inside] = True
    drives_off = np.append(is_long_away[1:] & same_run, False)
    return OnTheMap(
        merged._replace(begins=np.diff(run, prepend=-1) != 0),
        states,
        np.where(is_added, -1, beside),
        np.append(0, np.cumsum(points.step_m.clip(max=1e5)))[beside],
        np.diff(beside, prepend=beside[:1]) > 1,
        crosses[beside],
        drives_off[beside],
    )


def _is_away(grid: RoadGrid, points: Waypoints, on_road: Bools) -> tuple[Bools, Bools]:
    """Tell where the vehicle was really off the mapped roads, and not just its receiver.

    Returns:
        For each waypoint, whether it was, and whether it drove on there.
    """
    is_away = np.zeros(len(on_road), np.bool_)
    off = np.flatnonzero(~on_road)
    if not len(off):
        return is_away, is_away
    ends_run = np.append(points.begins[1:], True)
    opens = (np.diff(off, prepend=-2) > 1) | points.begins[off]
    stretch = np.cumsum(opens) - 1
    first = off[opens]
    last = off[np.append(opens[1:], True)]
    travelled_m = np.append(0, np.cumsum(points.step_m.clip(max=1e5)))
    is_far = np.bincount(stretch, is_far_from_roads(grid, points.xy[off])) > 0
    left = is_far | (travelled_m[last] - travelled_m[first] >= _OFF_MAP_M)
    parks = np.bincount(stretch, points.kind[off] == STAYPOINT) > 0
    at_an_end = points.begins[first] | ends_run[last] | parks  # of a trip
    is_lone = (first == last) & (points.kind[first] == MOVING) & ~at_an_end
    left &= ~is_lone  # it may be a wild fix, and the route past it will tell
    is_away[off] = (left | at_an_end)[stretch]
    is_long_away = is_away.copy()
    is_long_away[off] = (left & (~at_an_end | (travelled_m[last] - travelled_m[first] >= _LONG_STEP_M)))[stretch]
    return is_away, is_long_away


def _crossings(
    network: RoadNetwork, grid: RoadGrid, points: Waypoints, inside: Ints, outside: Ints
) -> tuple[Waypoints, Bools]:
    """Find the last junction on each straight step from a waypoint `inside` the map to one `outside`.

    Without it, a track with few fixes would lose the roads between its last fix and the map's edge.

    Returns:
        A waypoint for each step that has such a junction, and which steps those are.
    """
    start = points.xy[inside]
    step = points.xy[outside] - start
    length_m = norms(step)
    from_s = np.where(outside > inside, points.leave_s[inside], points.arrive_s[inside])
    to_s = np.where(outside > inside, points.arrive_s[outside], points.leave_s[outside])
    is_driven = (length_m > _LONG_STEP_M) & (length_m <= _FASTEST_STEP * np.abs(to_s - from_s))
    counts = np.where(is_driven, np.minimum(length_m / _PROBE_EVERY_M, _MOST_PROBES), 0).astype(np.int64)
    number, offsets = ranges(np.ones_like(counts), counts)
    row = row_of(offsets)
    probes = candidates_for(grid, start[row] + step[row] * (number / counts[row])[:, None])
    hits = np.flatnonzero((probes.size > 0) & (probes.distance_m[:, 0] <= _ON_A_ROAD_M))
    hits = hits[np.diff(row[hits], append=-1) != 0]  # the last of each step
    road = probes.road[hits, 0]
    xy = start.copy()
    xy[row[hits]] = np.where(probes.share[hits, :1] < 0.5, network.start_xy[road], network.end_xy[road])
    ahead_m = ((xy - start) * step).sum(axis=1) / length_m
    found = (ahead_m > _LONG_STEP_M / 2) & (ahead_m < length_m)
    time_s = (from_s + (to_s - from_s) * ahead_m / length_m)[found]
    fix = points.first[inside[found]]
    # The vehicle may have been parked for part of a step to or from a staypoint.
    kind = np.where(points.kind[outside[found]] == STAYPOINT, STAYPOINT, MOVING).astype(np.int8)
    return Waypoints(xy[found], fix, fix, kind, np.zeros(len(fix), np.bool_), time_s, time_s), found
