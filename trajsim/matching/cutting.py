"""Cut tracks into runs of movement, and choose the fixes that are worth matching."""

import numpy as np

from trajsim._support import Bools, Floats, Ints, inline_kernel

# A fix's status says what becomes of it. Matching may change the one that it gets here.
STATUS_COUNT = 7
USED, CLOSE, SPIKE, STOPPED, OFF_ROAD, OUTLIER, STRANDED = range(STATUS_COUNT)
CAUSES = {
    SPIKE: "speed spike",
    STOPPED: "during a long stop",
    OFF_ROAD: "far from any road",
    OUTLIER: "off the plausible route",
    STRANDED: "in a piece too short to be a trip",
}

_TOP_SPEED = 70.0  # m/s
_JITTER_M = 100.0  # a jump this short is never a spike
_LONGEST_SPIKE = 4  # fixes
_STOP_RADIUS_M = 75.0
_MOVING = 3.0  # m/s in a straight line; a gap crossed faster than this is a tunnel, not a stop
_LONGEST_TUNNEL_S = 900.0
_LONGEST_GAP_IN_A_TRIP_S = 1800.0
_SPACING_M = 30.0  # closer fixes tell more about the receiver's noise than about the route


def cut(xy: Floats, time_s: Floats, offsets: Ints, *, stop_s: float | None) -> tuple[Ints, Bools]:
    """Cut tracks into runs of movement, and mark the fixes that are not to be matched.

    Args:
        xy: Each fix's position in metres.
        time_s: Each fix's time.
        offsets: Where each track begins, and where the last ends.
        stop_s: Logs are cut at staypoints and gaps of this long or more. With None the tracks are trips already, and
            only a gap of half an hour or an impossible jump cuts one.

    Returns:
        Each fix's status, and whether a new run begins at it.
    """
    status = np.full(len(time_s), USED, np.int8)
    begins = np.zeros(len(time_s), np.bool_)
    _cut_tracks(xy, time_s, offsets, np.inf if stop_s is None else float(stop_s), status, begins)
    return status, begins


@inline_kernel
def _cut_tracks(xy: Floats, time_s: Floats, offsets: Ints, stop_s: float, status: Ints, begins: Bools) -> None:
    """Mark each track's jumps and then its staypoints, and thin what is left."""
    for track in range(len(offsets) - 1):
        part = slice(offsets[track], offsets[track + 1])
        begins[offsets[track]] = True
        _mark_jumps(xy[part], time_s[part], stop_s, status[part], begins[part])
        if stop_s < np.inf:
            _mark_staypoints(xy[part], time_s[part], stop_s, status[part], begins[part])
        _thin(xy[part], status[part], begins[part])


@inline_kernel
def distance(xy: Floats, a: int, b: int) -> float:
    """Give the metres between the rows `a` and `b` of `xy`."""
    return np.sqrt((xy[a, 0] - xy[b, 0]) ** 2 + (xy[a, 1] - xy[b, 1]) ** 2)  # type: ignore[no-any-return]


@inline_kernel
def _is_reachable(xy: Floats, time_s: Floats, a: int, b: int) -> bool:
    """Tell whether a vehicle at top speed could get from fix `a` to fix `b` in time."""
    return bool(distance(xy, a, b) <= _JITTER_M + _TOP_SPEED * (time_s[b] - time_s[a]))


@inline_kernel
def _mark_jumps(xy: Floats, time_s: Floats, stop_s: float, status: Ints, begins: Bools) -> None:
    """A fix out of reach is a spike if the track soon comes back, and otherwise begins a new run."""
    last = 0
    for fix in range(1, len(time_s)):
        gap = time_s[fix] - time_s[last]
        if not _is_reachable(xy, time_s, last, fix):
            for later in range(fix + 1, min(fix + 1 + _LONGEST_SPIKE, len(time_s))):
                if _is_reachable(xy, time_s, last, later) and distance(xy, last, later) < distance(xy, fix, later):
                    status[fix] = SPIKE
            if status[fix] == SPIKE:
                continue
            begins[fix] = True
        elif stop_s == np.inf:
            begins[fix] = gap > _LONGEST_GAP_IN_A_TRIP_S
        elif gap >= stop_s:
            begins[fix] = gap > _LONGEST_TUNNEL_S or distance(xy, last, fix) < _MOVING * gap
        last = fix


@inline_kernel
def _mark_staypoints(xy: Floats, time_s: Floats, stop_s: float, status: Ints, begins: Bools) -> None:
    """A staypoint lasts while the fixes stay near their own mean. A run ends at it, and the next begins after it."""
    first = 0
    while first < len(time_s):
        last = first
        count = 1
        east = xy[first, 0]
        north = xy[first, 1]
        for fix in range(first + 1, len(time_s)):
            if status[first] == SPIKE:  # no staypoint begins at a spike
                break
            if status[fix] == SPIKE:
                continue
            if (xy[fix, 0] - east) ** 2 + (xy[fix, 1] - north) ** 2 <= _STOP_RADIUS_M**2:
                last = fix
                count += 1
                east += (xy[fix, 0] - east) / count
                north += (xy[fix, 1] - north) / count
            elif fix - last > 2 or time_s[fix] - time_s[last] > 30:  # one wild fix does not end a stop
                break
        if time_s[last] - time_s[first] < stop_s:
            first += 1
            continue
        arrival = first
        departure = last
        while arrival < last - 1 and np.hypot(xy[arrival, 0] - east, xy[arrival, 1] - north) > _SPACING_M:
            arrival += 1
        while departure > arrival + 1 and np.hypot(xy[departure, 0] - east, xy[departure, 1] - north) > _SPACING_M:
            departure -= 1
        status[arrival + 1 : departure] = STOPPED
        begins[departure] = True
        first = last + 1


@inline_kernel
def _thin(xy: Floats, status: Ints, begins: Bools) -> None:
    """Keep only fixes that are well apart, but always a run's first and last."""
    used = -1  # the last fix that was kept
    latest = -1  # the last fix that was looked at
    is_first = True  # whether `used` is the first of its run
    pending = False  # whether a run has ended since `latest`
    for fix in range(len(status) + 1):
        pending = pending or fix == len(status) or begins[fix]
        if fix < len(status) and status[fix] != USED:
            continue
        if pending and latest != used and not is_first:  # keep the run's last fix in place of the one near it
            status[used] = CLOSE
            status[latest] = USED
        if fix == len(status):
            break
        if pending or distance(xy, used, fix) >= _SPACING_M:
            used = fix
            is_first = pending
            begins[fix] = pending
        else:
            status[fix] = CLOSE
        latest = fix
        pending = False
