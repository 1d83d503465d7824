"""The noise of people's receivers, which days must take neither for moves nor for speed."""

import numpy as np

from trajsim._support import Floats, Ints, norms

_LONGEST_STEP_MS = 330_000  # over longer steps, going there and back may be an errand
_NEAR_M = 250.0  # the fixes on either side of one that shows the noise
_MEDIAN_SWERVE = 1.44  # standard deviations, from a fix to the middle of its two neighbours
_FEWEST_FIXES = 20
_MOST_NOISE_M = 60.0
_STAY_CELLS = 0.5  # of a cell; a shorter move is none
_STAY_NOISES = 6.0  # standard deviations; two fixes of one place lie farther apart once in 10,000 times


def thinned(time_ms: Ints, every_ms: int) -> Ints:
    """Give the first of the sorted fixes at `time_ms` in each span of `every_ms`."""
    return np.flatnonzero(np.diff(time_ms // every_ms, prepend=-1))


def noise_of(person: Ints, time_ms: Ints, xy: Floats) -> Floats:
    """Give the standard deviation in metres of each person's fixes, or 0 if too few of them show it.

    `person`, `time_ms` and `xy` are per fix. The fixes are in order of time, on a clock that keeps the people apart.
    """
    import pandas as pd

    kept = thinned(time_ms, 60_000)
    before, fix, after = kept[:-2], kept[1:-1], kept[2:]
    is_slow = (time_ms[after] - time_ms[before] <= 2 * _LONGEST_STEP_MS) & (norms(xy[after] - xy[before]) < _NEAR_M)
    swerves = pd.Series(norms(xy[fix] - (xy[before] + xy[after]) / 2)[is_slow]).groupby(person[fix][is_slow])
    known = swerves.median()[swerves.size() >= _FEWEST_FIXES]
    noise_m = np.zeros(person.max(initial=0) + 1)
    noise_m[known.index] = known / _MEDIAN_SWERVE
    return noise_m.clip(max=_MOST_NOISE_M)


def held(xy: Floats, cell_m: float, noise_m: Floats) -> Floats:
    """Keep each day's position where it was, until it has moved too far for its `noise_m` and for a cell of `cell_m`.

    `xy` is (days, slots, 2).
    """
    within_m = np.maximum(_STAY_CELLS * cell_m, _STAY_NOISES * noise_m)
    kept = xy.copy()
    for slot in range(1, kept.shape[1]):
        stays = norms(kept[:, slot] - kept[:, slot - 1]) < within_m
        kept[stays, slot] = kept[stays, slot - 1]
    return kept
