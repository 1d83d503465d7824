"""How alike two routes are."""

import numpy as np

from trajsim._support import Floats, Ints, in_parallel, kernel
from trajsim.routing.hierarchy import fast_min
from trajsim.routing.paths import Paths

EDR_RADIUS_M = 100.0


@kernel
def _route(paths: Paths, row: int) -> Ints:
    return paths.nodes[paths.offsets[row] : paths.offsets[row + 1]]


@kernel
def overlaps(first: Paths, second: Paths, length: Floats) -> Floats:
    """For each pair of routes in `first` and `second`, give twice their shared length over their summed lengths.

    `length` holds each node's length. A node counts once however often a route passes it.
    """
    # Each node is stamped with the last row whose route passed it, so that nothing is cleared between rows.
    length = length.astype(np.float64)
    in_first = np.full(len(length), -1)
    in_second = np.full(len(length), -1)
    result = np.empty(len(first.offsets) - 1)
    for row in range(len(result)):
        both = 0.0
        shared = 0.0
        for node in _route(first, row):
            both += length[node] * (in_first[node] != row)
            in_first[node] = row
        for node in _route(second, row):
            fresh = length[node] * (in_second[node] != row)
            in_second[node] = row
            both += fresh
            shared += fresh * (in_first[node] == row)
        result[row] = 2 * shared / both
    return result


def energy_score(real: Paths, made: Paths, made_again: Paths, length: Floats) -> float:
    """Score two independent draws of routes for the ends of the `real` ones, with 1 - overlap as the distance.

    The score is lowest when the drawn routes are near the real ones and as varied as those are.
    """
    miss = 1 - overlaps(made, real, length).mean()
    spread = 1 - overlaps(made, made_again, length).mean()
    return float(miss - spread / 2)


def dtw_distances(first: Paths, first_rows: Ints, second: Paths, second_rows: Ints, xy: Floats) -> Floats:
    """Measure the dynamic time warping (DTW) distance from each of `first_rows` to its partner in `second_rows`.

    It is the summed metres between the nodes that the warping matches, whose positions are `xy`.
    """
    points = xy.astype(np.float64)

    def work(start: int, stop: int) -> Floats:
        return _warp_all(first, first_rows[start:stop], second, second_rows[start:stop], points)

    return np.concatenate(in_parallel(work, len(first_rows), least=256))


@kernel
def _warp_all(first: Paths, first_rows: Ints, second: Paths, second_rows: Ints, xy: Floats) -> Floats:
    """Fill in each pair's DTW table a row at a time. `warp` holds the latest row."""
    result = np.empty(len(first_rows))
    for pair, row in enumerate(first_rows):
        other = _route(second, second_rows[pair])
        warp = np.full(len(other), np.inf)
        diagonal = 0.0
        for node in _route(first, row):
            left = np.inf
            for place, partner in enumerate(other):
                gap = np.sqrt((xy[node, 0] - xy[partner, 0]) ** 2 + (xy[node, 1] - xy[partner, 1]) ** 2)
                left = gap + fast_min(left, fast_min(diagonal, warp[place]))
                diagonal = warp[place]
                warp[place] = left
            diagonal = np.inf
        result[pair] = warp[-1]
    return result


@kernel
def hausdorff_and_edr(first: Paths, second: Paths, xy: Floats) -> tuple[Floats, Floats]:
    """Measure two distances between each route of `first` and the same row of `second`.

    `xy` holds each node's position in metres. One pass over all pairs of nodes serves both distances.

    Returns:
        The Hausdorff distances in metres, and the edit distances on real sequences (EDR) over the longer route's size.
    """
    pairs = len(first.offsets) - 1
    hausdorff = np.zeros(pairs)
    edr = np.zeros(pairs)
    for pair in range(pairs):
        one = xy[_route(first, pair)]
        other = xy[_route(second, pair)]
        nearest_to_other = np.full(len(other), np.inf)
        edits = np.arange(1, len(other) + 1)
        for row in range(len(one)):
            nearest = np.inf
            diagonal = row
            left = row + 1
            for place in range(len(other)):
                gap = np.hypot(one[row, 0] - other[place, 0], one[row, 1] - other[place, 1])
                nearest = min(nearest, gap)
                nearest_to_other[place] = min(nearest_to_other[place], gap)
                left = min(diagonal + (gap >= EDR_RADIUS_M), left + 1, edits[place] + 1)
                diagonal = edits[place]
                edits[place] = left
            hausdorff[pair] = max(hausdorff[pair], nearest)
        hausdorff[pair] = max(hausdorff[pair], nearest_to_other.max())
        edr[pair] = edits[-1] / max(len(one), len(other))
    return hausdorff, edr
