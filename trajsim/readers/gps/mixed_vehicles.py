"""Find the column that tells vehicles apart, in GPS whose tracks mix several of them."""

from collections.abc import Callable, Iterable

import numpy as np

from trajsim._support import TrajsimError, has_next
from trajsim.data import Traces

_MOST_COLUMNS = 40
_FEWEST_FIXES = 3  # of a track, on average
_SHORTER = 0.8  # the right column makes the steps between fixes at least this much shorter
_DEGREE_M = 111_000.0


def likely_id_column(columns: Iterable[str], read: Callable[[str | None], Traces]) -> str | None:
    """Try some columns as the vehicle's id.

    Args:
        columns: The names of the columns that have no role.
        read: It reads some of the GPS with that column as the id, or with None as it was read before.

    Returns:
        The column that makes the tracks smoothest, if any makes them much smoother than they are.
    """
    best = None
    least_m = _SHORTER * _mean_step_m(read(None))
    for name in list(columns)[:_MOST_COLUMNS]:
        try:
            traces = read(name)
        except TrajsimError:  # its type is none that an id has
            continue
        if len(traces) >= _FEWEST_FIXES * (len(traces.offsets) - 1) and (step_m := _mean_step_m(traces)) < least_m:
            best = name
            least_m = step_m
    return best


def _mean_step_m(traces: Traces) -> float:
    within = has_next(traces.offsets)[:-1]
    if not within.any():
        return np.inf
    east = np.diff(traces.lon) * np.cos(np.radians(traces.lat[1:]))
    return float(_DEGREE_M * np.hypot(east, np.diff(traces.lat))[within].mean())
