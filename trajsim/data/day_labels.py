"""The mode label of each slot of a day: from the labels of its fixes, or from their speed where they have none.

The fixes are in order of their `time_ms`, and the `bounds` of the slots are on the same clock, as (days, slots + 1).
"""

import numpy as np

from trajsim._support import Floats, Ints, norms
from trajsim.data.modes import MODES

LABELS_BY_SPEED = ("", *(f"{mode} (by speed)" for mode in MODES))
_TOP_KMH = (8, 25)  # on foot, and by bicycle
_MINUTE_MS = 60_000
_SPURT_MS, _SPURT_KMH = 20_000, 28  # a short drive has no whole minute at a car's speed
_SPARSE_MS = 150_000  # a longer step may hide a fast drive and a stop
_JAM_MS = 30 * _MINUTE_MS  # someone who drives this near in time is a driver in slow traffic, and no cyclist
_BIKE, _DRIVE = 2, 3


def main_labels(label: Ints, time_ms: Ints, xy: Floats, bounds: Ints, slot_ms: int) -> Ints:
    """Give each slot between `bounds` the label under which it covers the most distance, or 0 if it has none.

    `label`, `time_ms` and `xy` are per fix. The way across an unusual gap of over `slot_ms` has no label.
    """
    gap_ms = np.diff(time_ms)
    is_seen = gap_ms <= max(slot_ms, 2 * np.median(gap_ms)) if len(gap_ms) else False
    of_step = np.where(label[1:] > 0, label[1:], label[:-1]) * is_seen
    covered_m = _covered_m(of_step, label.max(), norms(np.diff(xy, axis=0)), time_ms, bounds)
    return np.asarray(covered_m.argmax(axis=0), label.dtype)


def labels_by_speed(time_ms: Ints, xy: Floats, bounds: Ints, slot_ms: int) -> Ints:
    """Give each slot of `slot_ms` between `bounds` one of the `LABELS_BY_SPEED`, by its fastest minute.

    `time_ms` and `xy` are per fix. A slot gets no label if the fixes are too sparse for most of its distance.
    """
    from scipy.ndimage import maximum_filter1d

    covered_m = _covered_at_speeds(_TOP_KMH, _MINUTE_MS, time_ms, xy, bounds)
    fastest = _DRIVE - (covered_m[::-1] > 0).argmax(axis=0)
    label = fastest * (covered_m[1:].sum(axis=0) > covered_m[0])
    nearby = maximum_filter1d(label, 2 * (_JAM_MS // slot_ms) + 1, axis=1)
    spurts = _covered_at_speeds((_SPURT_KMH,), _SPURT_MS, time_ms, xy, bounds)[-1] > 0
    return np.asarray(np.where(label == _BIKE, np.where(spurts, _DRIVE, nearby), label), np.int16)


def _covered_at_speeds(top_kmh: tuple[float, ...], every_ms: int, time_ms: Ints, xy: Floats, bounds: Ints) -> Floats:
    """Give each slot's metres by their speed between fixes that are `every_ms` apart, as (classes, days, slots).

    The classes are an unknown speed, up to each of `top_kmh`, and faster.
    """
    kept = np.flatnonzero(np.diff(time_ms // every_ms, prepend=-1))
    step_m = norms(np.diff(xy[kept], axis=0))
    step_ms = np.diff(time_ms[kept]).clip(every_ms)
    of_step = (1 + np.searchsorted(top_kmh, 3600 * step_m / step_ms)) * (step_ms <= _SPARSE_MS)
    return _covered_m(of_step, len(top_kmh) + 1, step_m, time_ms[kept], bounds)


def _covered_m(label: Ints, highest: int, step_m: Floats, time_ms: Ints, bounds: Ints) -> Floats:
    """Give the metres of each slot under each `label` of a step, up to the `highest`, as (labels, days, slots)."""
    running_m = (np.append(0, np.cumsum(step_m * (label == each))) for each in range(highest + 1))
    return np.array([np.diff(np.interp(bounds, time_ms, each)) for each in running_m])
