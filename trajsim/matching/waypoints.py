"""Reduce fixes to waypoints: one for each standstill, and in between only fixes that are well apart.

Fixes that lie close together tell more about the receiver's noise than about the route. A staypoint is a standstill
that is a stop by its duration alone. A halt is a shorter one, and only the route can tell whether it is a stop or a
wait at a light.
"""

from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, inline_kernel, norms, ranges
from trajsim.matching.cutting import distance
from trajsim.matching.standstills import Fixes, is_at_rest, settled, standstill

MOVING, HALT, STAYPOINT = range(3)  # the kinds of waypoint
HIDDEN_S = 6.0  # of driving, which the radius of a standstill takes in

_GONE = -1
_STAY_RADIUS_M = 75.0
_STANDING_RADIUS_M = 200.0  # for a fix whose receiver reports no speed
_PARKED_M = 150.0  # what stays this near to a staypoint is its noise
_FEWEST_IN_A_LOOP = 4  # unless so many waypoints keep this far from it, as on a drive round the block
_LOOP_M = 85.0
_HALT_RADIUS_M = 30.0
_SHORTEST_HALT_S = 15.0
_SPACING_M = 30.0


class Waypoints(NamedTuple):
    """Places on the way, in order."""

    xy: Floats
    first: Ints  # the fix at which the vehicle arrives
    last: Ints  # the fix at which it leaves
    kind: Ints
    begins: Bools  # whether a run begins at it
    arrive_s: Floats
    leave_s: Floats

    def take(self, rows: Ints) -> "Waypoints":
        """Give the waypoints at `rows`."""
        return Waypoints._make(column.take(rows, axis=0) for column in self)

    @property
    def stands(self) -> Bools:
        """For each waypoint, whether it is a halt or a staypoint."""
        return np.asarray(self.kind != MOVING)

    @property
    def step_m(self) -> Floats:
        """The straight distance from each waypoint to the next."""
        return norms(np.diff(self.xy, axis=0))

    @property
    def step_s(self) -> Floats:
        """The time from leaving each waypoint to arriving at the next."""
        return self.arrive_s[1:] - self.leave_s[:-1]


def waypoints_of(fixes: Fixes, stop_s: float) -> tuple[Waypoints, Bools]:
    """Give the waypoints of some `fixes`, and which of those are parked. A standstill of `stop_s` is a staypoint."""
    count = len(fixes.time_s)
    # Each fix begins as a waypoint of its own. One that is merged into another, or left out, loses its `first`.
    kind = np.full(count, MOVING, np.int8)
    found = Waypoints(fixes.xy.copy(), np.arange(count), np.arange(count), kind, fixes.begins, *[fixes.time_s] * 2)
    _reduce_runs(fixes, np.append(np.flatnonzero(fixes.begins), count), float(stop_s), found)
    first = np.flatnonzero(found.first != _GONE)
    points = found.take(first)._replace(leave_s=fixes.time_s[found.last[first]])
    is_noise = _only_noise(points) if (points.kind == STAYPOINT).any() else np.zeros(len(first), np.bool_)
    run = np.cumsum(points.begins)[~is_noise]
    parked = np.repeat(is_noise, np.diff(first, append=count))
    stays = np.flatnonzero(points.kind == STAYPOINT)
    parked[ranges(first[stays] + 1, (points.last[stays] - first[stays] - 1).clip(0))[0]] = True
    return points.take(np.flatnonzero(~is_noise))._replace(begins=np.diff(run, prepend=0) != 0), parked


def hidden_moves(fixes: Fixes, points: Waypoints) -> int:
    """Count the `fixes` that jump well away from the standstill among `points` that they were merged into."""
    point = np.cumsum(np.bincount(points.first, minlength=len(fixes.time_s))) - 1
    at_rest = np.flatnonzero(points.stands[point] & ~fixes.standing & ~fixes.begins)
    is_away = norms(fixes.xy[at_rest] - points.xy[point[at_rest]]) > _STAY_RADIUS_M
    away = at_rest[is_away]
    return int(np.sum(norms(fixes.xy[away] - fixes.xy[away - 1]) > _STAY_RADIUS_M))


def _only_noise(points: Waypoints) -> Bools:
    """Find the waypoints that lie before or after a staypoint, in a stretch that never gets away from it."""
    is_stay = points.kind == STAYPOINT
    opens = points.begins | is_stay | np.append(False, is_stay[:-1])
    stretch = np.cumsum(opens) - 1
    first = np.flatnonzero(opens)
    following = np.append(first[1:], 0)  # the first waypoint begins a run, so nothing follows the last stretch
    follows_a_stay = is_stay[first - 1] & ~points.begins[first]
    leads_to_a_stay = is_stay[following] & ~points.begins[following]
    moves_on = follows_a_stay & leads_to_a_stay & (norms(points.xy[following] - points.xy[first - 1]) > _LOOP_M)
    stays_near = (follows_a_stay | leads_to_a_stay) & ~moves_on
    for has_stay, stay in ((follows_a_stay, first - 1), (leads_to_a_stay, following)):
        away_m = norms(points.xy - points.xy.take(stay[stretch], axis=0))
        count = np.bincount(stretch)
        is_a_loop = (count >= _FEWEST_IN_A_LOOP) & (np.bincount(stretch, away_m) > _LOOP_M * count)
        stays_near &= ~has_stay | ((np.bincount(stretch, away_m > _PARKED_M) == 0) & ~is_a_loop)
    return np.asarray(stays_near[stretch] & ~is_stay)


@inline_kernel
def _reduce_runs(fixes: Fixes, offsets: Ints, stop_s: float, found: Waypoints) -> None:
    """Find the staypoints of each run, and reduce what lies between them."""
    for run in range(len(offsets) - 1):
        start = offsets[run]  # of what is not yet reduced
        first = start
        stop = offsets[run + 1]
        while first < stop:
            last, east, north = standstill(fixes, first, stop, _STAY_RADIUS_M, _STANDING_RADIUS_M)
            if fixes.time_s[last] - fixes.time_s[first] < stop_s:
                first += 1
                continue
            if not is_at_rest(fixes, first, last):
                first += (last - first) // 4 + 1  # a real stay among these fixes is found from a later one
                continue
            arrival = settled(fixes, first, last, east, north)
            departure = settled(fixes, last, arrival, east, north)
            _merge(found, arrival, departure, east, north, STAYPOINT)
            _reduce_movement(fixes, start, arrival + 1, found)
            start = arrival
            first = last + 1
        _reduce_movement(fixes, start, stop, found)


@inline_kernel
def _merge(found: Waypoints, first: int, last: int, east: float, north: float, kind: int) -> None:
    """Make one waypoint of the fixes from `first` to `last`."""
    found.xy[first, 0] = east
    found.xy[first, 1] = north
    found.last[first] = last
    found.kind[first] = kind
    found.first[first + 1 : last + 1] = _GONE


@inline_kernel
def _reduce_movement(fixes: Fixes, start: int, stop: int, found: Waypoints) -> None:
    """Make each halt one waypoint, and keep only those other fixes that are well apart. The two ends always stay."""
    limit = stop - (found.kind[stop - 1] == STAYPOINT)  # a staypoint is part of no halt
    previous = start  # the last waypoint so far
    fix = start
    while fix < stop:
        if found.kind[fix] == MOVING:
            last, east, north = standstill(fixes, fix, limit, _HALT_RADIUS_M, _HALT_RADIUS_M)
            is_long = fixes.time_s[last] - fixes.time_s[fix] >= _SHORTEST_HALT_S
            if is_long and is_at_rest(fixes, fix, last):
                _merge(found, fix, last, east, north, HALT)
            elif fixes.standing[fix]:
                found.kind[fix] = HALT
        if fix > start and distance(found.xy, previous, fix) < _SPACING_M:
            if found.kind[fix] == MOVING and fix < stop - 1:
                found.first[fix] = _GONE
            elif found.kind[previous] == MOVING and previous > start:
                found.first[previous] = _GONE
        if found.first[fix] != _GONE:
            previous = fix
        fix = found.last[fix] + 1
