"""How alike two routes are."""

import numpy as np

from trajsim._support import Floats, Ints, in_parallel, kernel
from trajsim.routing.hierarchy import fast_min
from trajsim.routing.paths import Paths

EDR_RADIUS_M = 100.0


def overlaps(first: Paths, second: Paths, length: Floats) -> Floats:
    """Pair by pair, twice the length that two routes share over the sum of their lengths."""
    return _overlaps(first, second, length.astype(np.float64))


@kernel
def _overlaps(first: Paths, second: Paths, length: Floats) -> Floats:
    """A node counts once however often a route passes it."""
    in_first = np.full(len(length), -1)
    in_second = np.full(len(length), -1)
    result = np.empty(len(first.offsets) - 1)
    for row in range(len(result)):
        both = 0.0
        shared = 0.0
        for node in first.nodes[first.offsets[row] : first.offsets[row + 1]]:
            both = both + length[node] * (in_first[node] != row)
            in_first[node] = row
        for node in second.nodes[second.offsets[row] : second.offsets[row + 1]]:
            fresh = length[node] * (in_second[node] != row)
            in_second[node] = row
            both = both + fresh
            shared = shared + fresh * (in_first[node] == row)
        result[row] = 2 * shared / both
    return result


def energy_score(real: Paths, made: Paths, made_again: Paths, length: Floats) -> float:
    """Lowest when routes drawn for the same ends are near the real ones and as varied as those are."""
    miss, spread = (1 - overlaps(made, other, length).mean() for other in (real, made_again))
    return float(miss - spread / 2)


def warp_distances(first: Paths, first_rows: Ints, second: Paths, second_rows: Ints, xy: Floats) -> Floats:
    """The dynamic time warping distance of some pairs of routes: summed metres between matched nodes."""
    points = xy.astype(np.float64)

    def work(start: int, stop: int) -> Floats:
        return _warp_all(first, first_rows[start:stop], second, second_rows[start:stop], points)

    return np.concatenate(in_parallel(work, len(first_rows), least=256))


@kernel
def _warp_all(first: Paths, first_rows: Ints, second: Paths, second_rows: Ints, xy: Floats) -> Floats:
    result = np.empty(len(first_rows))
    for pair, row in enumerate(first_rows):
        other = xy[second.nodes[second.offsets[second_rows[pair]] : second.offsets[second_rows[pair] + 1]]]
        warp = np.full(len(other), np.inf)
        corner = 0.0
        for node in first.nodes[first.offsets[row] : first.offsets[row + 1]]:
            left = np.inf
            for place in range(len(other)):
                gap = np.sqrt((xy[node, 0] - other[place, 0]) ** 2 + (xy[node, 1] - other[place, 1]) ** 2)
                left = gap + fast_min(left, fast_min(corner, warp[place]))
                corner = warp[place]
                warp[place] = left
            corner = np.inf
        result[pair] = warp[-1]
    return result


@kernel
def hausdorff_and_edr(first: Paths, second: Paths, xy: Floats) -> tuple[Floats, Floats]:
    """Pair by pair, the Hausdorff distance in metres and the edit distance over the longer length."""
    pairs = len(first.offsets) - 1
    hausdorff = np.zeros(pairs)
    edr = np.zeros(pairs)
    for pair in range(pairs):
        one = xy[first.nodes[first.offsets[pair] : first.offsets[pair + 1]]]
        other = xy[second.nodes[second.offsets[pair] : second.offsets[pair + 1]]]
        nearest_to_other = np.full(len(other), np.inf)
        edits = np.arange(1, len(other) + 1)
        for row in range(len(one)):
            nearest = np.inf
            corner = row
            left = row + 1
            for place in range(len(other)):
                gap = np.hypot(one[row, 0] - other[place, 0], one[row, 1] - other[place, 1])
                nearest = min(nearest, gap)
                nearest_to_other[place] = min(nearest_to_other[place], gap)
                left = min(corner + (gap >= EDR_RADIUS_M), left + 1, edits[place] + 1)
                corner = edits[place]
                edits[place] = left
            hausdorff[pair] = max(hausdorff[pair], nearest)
        hausdorff[pair] = max(hausdorff[pair], nearest_to_other.max())
        edr[pair] = edits[-1] / max(len(one), len(other))
    return hausdorff, edr
