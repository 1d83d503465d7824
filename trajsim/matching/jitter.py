"""Calm the tracks of noisy receivers, whose fixes would otherwise hide their stops and add turns that nobody drove."""

import numpy as np

from trajsim._support import Floats, Ints, kernel
from trajsim.matching.cutting import distance

_FEWEST_ZIGZAGS = 8
_TURNS_IN_A_ZIGZAG = 3
_AT_REST_M = 2.0
_LONGEST_ZIGZAG_M = 160.0
_ZIGZAG = 1.5  # a quarter of the zigzags are shorter than so many standard deviations of the noise
_HARMLESS_M = 9.0  # a standard deviation
_CALM_M = 7.0  # what the noise is averaged down to
_MOST_NEIGHBOURS = 8  # on each side
_SAME_PLACE = 3.5  # standard deviations; two fixes of one place lie closer 19 times in 20


@kernel
def calmed(xy: Floats, offsets: Ints) -> Floats:
    """Average each fix of a noisy track with those of its neighbours that may be of the same place.

    `offsets` divides the positions `xy` into tracks. Each is judged by its own fixes, and most are left as they are.
    """
    result = xy.copy()
    zigzags_m = np.empty(len(xy))
    for track in range(len(offsets) - 1):
        first = offsets[track]
        stop = offsets[track + 1]
        noise_m = _noise_m(xy, first, stop, zigzags_m)
        if noise_m <= _HARMLESS_M:
            continue
        reach = min(round((noise_m / _CALM_M) ** 2 / 2), _MOST_NEIGHBOURS)
        for fix in range(first, stop):
            east = 0.0
            north = 0.0
            count = 0
            for other in range(max(first, fix - reach), min(stop, fix + reach + 1)):
                if distance(xy, fix, other) <= _SAME_PLACE * noise_m:
                    east += xy[other, 0]
                    north += xy[other, 1]
                    count += 1
            result[fix, 0] = east / count
            result[fix, 1] = north / count
    return result


@kernel
def _noise_m(xy: Floats, first: int, stop: int, zigzags_m: Floats) -> float:
    """Measure a track's noise by the steps at which it has turned back three times in a row.

    No vehicle drives so, and every receiver at rest does. One that holds its position at rest has no noise.
    """
    count = 0
    in_a_row = 0
    for fix in range(first + 1, stop - 1):
        step_m = distance(xy, fix - 1, fix)
        turns_back = distance(xy, fix - 1, fix + 1) ** 2 < step_m**2 + distance(xy, fix, fix + 1) ** 2
        in_a_row = in_a_row + 1 if turns_back else 0
        if step_m < _AT_REST_M or (step_m < _LONGEST_ZIGZAG_M and in_a_row >= _TURNS_IN_A_ZIGZAG):
            zigzags_m[count] = step_m
            count += 1
    return float(np.sort(zigzags_m[:count])[count // 4]) / _ZIGZAG if count >= _FEWEST_ZIGZAGS else 0.0
