"""Cut logs so that each small privacy unit is matched from its own rows alone.

A track is judged as a whole: its usual pace, its stops and its headings. So in a log that names no trips, one day's
rows would change another day's trips. Each cut here depends only on the rows right beside it.
"""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa

from trajsim._support import Bools, clock, row_of
from trajsim.data import Traces, Unit
from trajsim.matching.cutting import CAUSES, STOPPED

_PARKED_M = 100.0
_DEGREE_M = 111_000.0
_COVERED = 0.5  # of an interval; fixes that span less of it don't show a standstill


def cut_by_unit(traces: Traces, unit: Unit, timezone: str, *, stop_s: float, fares_only: bool, first: int) -> Traces:
    """Make a track of each unit in the logs of some traces. Named trips and fares stay as they are.

    Args:
        traces: The fixes.
        unit: A person's day ends at local midnight. A trip ends at a gap in the log, or at a long standstill.
        timezone: The city's.
        stop_s: How long such a gap or standstill is.
        fares_only: Whether only a cab's fares will be kept.
        first: The number from which the new tracks are named.

    Returns:
        The traces, in which each new track has a trip id.
    """
    if unit == "person" or traces.trip_id is not None or not len(traces):
        return traces
    has_fares = fares_only and traces.marks_fares
    in_a_log = traces.labels.get("unmarked", np.zeros(len(traces), np.bool_)) | (not has_fares)
    is_parked = in_a_log & _is_parked(traces, stop_s) if unit == "trip" else np.zeros(len(traces), np.bool_)
    rows = np.flatnonzero(~is_parked)
    time_ms = traces.time_ms[rows]
    if unit == "trip":
        is_cut = np.diff(time_ms, prepend=0) >= 1000 * stop_s
    else:
        is_cut = np.diff(clock.local_day(time_ms, timezone), prepend=0) != 0
    track = row_of(traces.offsets)[rows]
    starts = np.flatnonzero((is_cut & in_a_log[rows]) | (np.diff(track, prepend=-1) != 0))
    return replace(
        traces,
        lon=traces.lon[rows],
        lat=traces.lat[rows],
        time_ms=time_ms,
        offsets=np.append(starts, len(rows)),
        trip_id=None if has_fares else pa.array(first + np.arange(len(starts))).cast(pa.string()),
        person_id=None if traces.person_id is None else traces.person_id.take(track[starts]),
        dropped=dict(Counter(traces.dropped) + Counter({CAUSES[STOPPED]: int(is_parked.sum())})),
        labels={name: column[rows] for name, column in traces.labels.items()},
    )


def _is_parked(traces: Traces, stop_s: float) -> Bools:
    """Divide the clock into fixed intervals, and tell which fixes lie in one in which their vehicle stands."""
    interval = traces.time_ms // (1000 * stop_s)
    begins = (np.diff(interval, prepend=-1) != 0) | (np.diff(row_of(traces.offsets), prepend=-1) != 0)
    starts = np.flatnonzero(begins)
    east, north, span_ms = (
        np.maximum.reduceat(each, starts) - np.minimum.reduceat(each, starts)
        for each in (traces.lon, traces.lat, traces.time_ms)
    )
    moved_m = _DEGREE_M * np.hypot(east * np.cos(np.radians(traces.lat[starts])), north)
    stands = (moved_m < _PARKED_M) & (span_ms >= _COVERED * 1000 * stop_s)
    return np.asarray(stands[np.cumsum(begins) - 1])
