"""The mode label of each slot of a day: from the labels of its fixes, or from their speed where they have none.

The fixes are in order of their `time_ms`, and the `bounds` of the slots are on the same clock, as (days, slots + 1).
"""

import numpy as np

from trajsim._support import Bools, Floats, Ints, norms
from trajsim.data.day_noise import thinned
from trajsim.data.modes import MODES

LABELS_BY_SPEED = tuple(f"{mode} (by speed)" for mode in MODES)
_UNKNOWN, _WALK, _BIKE, _DRIVE = range(4)  # such a label, counted from 1
_TOP_KMH = (9, 29)  # on foot, and by bicycle
_AT_REST_KMH = 1.0
_FEWEST_STEPS = 4  # of a move that shows its speed
_MOSTLY = 3
_NOISES = 2.8  # standard deviations of a fix, by which noise may have lengthened a step
_BENDING_MS = 400_000  # the way is longer than the straight line, by the step's share of this time
_MINUTE_MS = 60_000
_SPURT_MS = 20_000  # a short drive has no whole minute at a car's speed
_SPARSE_MS = 150_000  # a longer step may hide a fast drive and a stop
_JAM_MS = 30 * _MINUTE_MS  # someone who drives this near in time is a driver in slow traffic, and no cyclist


def main_labels(label: Ints, time_ms: Ints, xy: Floats, bounds: Ints, slot_ms: int) -> Ints:
    """Give each slot between `bounds` the label under which it covers the most distance, or 0 if it has none.

    `label`, `time_ms` and `xy` are per fix. The way across an unusual gap of over `slot_ms` has no label.
    """
    gap_ms = np.diff(time_ms)
    is_seen = gap_ms <= max(slot_ms, 2 * np.median(gap_ms)) if len(gap_ms) else False
    of_step = np.where(label[1:] > 0, label[1:], label[:-1]) * is_seen
    covered_m = _covered_m(of_step, label.max(), norms(np.diff(xy, axis=0)), time_ms, bounds)
    return np.asarray(covered_m.argmax(axis=0), label.dtype)


def labels_by_speed(time_ms: Ints, xy: Floats, noise_m: Floats, bounds: Ints, slot_ms: int) -> Ints:
    """Give each slot of `slot_ms` between `bounds` one of the `LABELS_BY_SPEED`, counted from 1, by its fastest minute.

    `time_ms`, `xy` and `noise_m` are per fix. A slot gets 0 if the fixes are too sparse for most of its distance.
    """
    from scipy.ndimage import binary_opening, maximum_filter1d

    kept = thinned(time_ms, _MINUTE_MS)
    step_m, kmh = _steps(time_ms[kept], xy[kept], noise_m[kept], _MINUTE_MS)
    mode = np.where(np.isnan(kmh), _UNKNOWN, _WALK + np.searchsorted(_TOP_KMH, kmh))
    covered_m = _covered_m(mode, _DRIVE, step_m, time_ms[kept], bounds)
    fastest = _DRIVE - (covered_m[::-1] > 0).argmax(axis=0)
    label = fastest * (covered_m[_WALK:].sum(axis=0) > covered_m[_UNKNOWN])
    nearby = maximum_filter1d(label, 2 * (_JAM_MS // slot_ms) + 1, axis=1)

    # A move of few steps stood still for much of them. It was faster than it seems, and most such moves are drives.
    is_brief = ~binary_opening(kmh > _AT_REST_KMH, np.ones(_FEWEST_STEPS))
    in_long_moves_m, in_brief_ones_m = _covered_m(is_brief, 1, step_m * (mode == _BIKE), time_ms[kept], bounds)
    is_driven = in_brief_ones_m > _MOSTLY * in_long_moves_m

    kept = thinned(time_ms, _SPURT_MS)
    step_m, kmh = _steps(time_ms[kept], xy[kept], noise_m[kept], _SPURT_MS)
    is_driven |= _covered_m(kmh > _TOP_KMH[-1], 1, step_m, time_ms[kept], bounds)[1] > 0
    return np.asarray(np.where(label == _BIKE, np.where(is_driven, _DRIVE, nearby), label), np.int16)


def _steps(time_ms: Ints, xy: Floats, noise_m: Floats, shortest_ms: int) -> tuple[Floats, Floats]:
    """Give the metres of the steps between some fixes, and their km/h beyond noise, which are NaN if they are sparse.

    No step is taken to last less than `shortest_ms`.
    """
    step_m = norms(np.diff(xy, axis=0))
    step_ms = np.diff(time_ms).clip(shortest_ms)
    way_m = (step_m - _NOISES * noise_m[1:]) * (1 + step_ms / _BENDING_MS)
    return step_m, np.where(step_ms <= _SPARSE_MS, 3600 * way_m / step_ms, np.nan)


def _covered_m(label: Ints | Bools, highest: int, step_m: Floats, time_ms: Ints, bounds: Ints) -> Floats:
    """Give the metres of each slot under each `label` of a step, up to the `highest`, as (labels, days, slots)."""
    running_m = (np.append(0, np.cumsum(step_m * (label == each))) for each in range(highest + 1))
    return np.array([np.diff(np.interp(bounds, time_ms, each)) for each in running_m])
