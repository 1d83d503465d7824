"""Tell a vehicle that stands from one that passes a place, or goes to and fro around it."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, inline_kernel
from trajsim.matching.cutting import distance

_STRAIGHT = 0.93  # the distance past a fix, over the distance through it
_WILD_FIXES = 2  # in a row, and within so many seconds, do not end a standstill
_WILD_S = 30.0
_PASSING_S = 9.0  # a vehicle that is near a place for less may just be passing it
_NEAR_M = 30.0
_LONGEST_TURN_S = 60.0
_DRIFT_M = 20.0  # the two halves of a standstill lie closer than this; otherwise it is slow movement
_LONGEST_QUEUE_S = 1200.0  # in which a vehicle may creep no farther than a staypoint reaches
_DRIVING = 4.0  # m/s
_DRIVEN_SHARE = 0.3


class Fixes(NamedTuple):
    """The sound fixes of some tracks, in order."""

    xy: Floats
    time_s: Floats
    begins: Bools  # whether a run begins at it
    standing: Bools  # whether its receiver reports no speed


@inline_kernel
def standstill(fixes: Fixes, first: int, stop: int, radius_m: float, standing_m: float) -> tuple[int, float, float]:
    """Follow the fixes from `first` while they stay near their own mean. Give the last such fix, and that mean.

    Fixes that lie away are wild only if the vehicle stands before and after them. Otherwise it went to turn, and
    passed the same place again.
    """
    xy = fixes.xy
    time_s = fixes.time_s
    last = first
    since = first  # the vehicle has been near without a break from this fix to `last`
    count = 1
    east = xy[first, 0]
    north = xy[first, 1]
    sure = (last, east, north)
    for fix in range(first + 1, stop):
        reach_m = standing_m if fixes.standing[fix] and fixes.standing[last] else radius_m
        if (xy[fix, 0] - east) ** 2 + (xy[fix, 1] - north) ** 2 <= reach_m**2:
            if fix > last + 1 and time_s[fix] - time_s[last] >= _PASSING_S:  # it was away for long enough to turn
                if time_s[sure[0]] - time_s[first] < _PASSING_S:
                    break
                since = fix
            last = fix
            count += 1
            east += (xy[fix, 0] - east) / count
            north += (xy[fix, 1] - north) / count
            if since == first or time_s[last] - time_s[since] >= _PASSING_S:
                sure = (last, east, north)
        if fix - last > _WILD_FIXES or time_s[fix] - time_s[last] > _WILD_S:
            break
    return sure


@inline_kernel
def settled(fixes: Fixes, outer: int, inner: int, east: float, north: float) -> int:
    """Give the fix from `outer` towards `inner` at which a vehicle is at rest near a place, and not just passing it.

    If there is none nearby, the receiver is too noisy to tell, and `outer` is given.
    """
    step = 1 if inner > outer else -1
    since = outer
    for fix in range(outer, inner, step):
        if np.hypot(fixes.xy[fix, 0] - east, fixes.xy[fix, 1] - north) > _NEAR_M:
            since = fix + step
        elif abs(fixes.time_s[fix] - fixes.time_s[since]) >= _PASSING_S:
            return since
        if abs(fixes.time_s[since] - fixes.time_s[outer]) > _LONGEST_TURN_S:
            break
    return outer


@inline_kernel
def is_at_rest(fixes: Fixes, first: int, last: int) -> bool:
    """Tell whether some fixes that keep to a small area just scatter.

    They don't if their earlier and later halves lie apart, as in a queue. Nor do they if they often go straight on at
    speed, as a vehicle that drives to and fro does.
    """
    xy = fixes.xy
    half = (last - first + 1) // 2
    east = 0.0
    north = 0.0
    for step in range(half):
        east += xy[last - step, 0] - xy[first + step, 0]
        north += xy[last - step, 1] - xy[first + step, 1]
    if np.hypot(east, north) >= _DRIFT_M * half and fixes.time_s[last] - fixes.time_s[first] < _LONGEST_QUEUE_S:
        return False
    count = 0
    for fix in range(first + 1, last):
        past_m = distance(xy, fix - 1, fix + 1)
        is_straight = past_m > _STRAIGHT * (distance(xy, fix - 1, fix) + distance(xy, fix, fix + 1))
        is_fast = past_m > _DRIVING * (fixes.time_s[fix + 1] - fixes.time_s[fix - 1])
        count += is_straight and is_fast and not fixes.standing[fix]
    return count <= _DRIVEN_SHARE * (last - first)
