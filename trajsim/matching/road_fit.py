"""How well a cloud of fixes lies on a network's roads: as it is, and when it is moved."""

from functools import cached_property

import numpy as np

from trajsim._support import Floats
from trajsim.matching.candidates import RoadGrid, candidates_for, road_grid
from trajsim.network import RoadNetwork

_CLOSE_M = 12.0  # the scale of a fix's closeness to the nearest road
_PLACE_M = 50.0  # fixes in one such square count once, so that a depot counts for little
_PLACES = 400
_FEWEST_PLACES = 60
_PROBES = 80  # of the places; the first search for a shift uses only so many
_LARGEST_SHIFT_M = 800.0  # China's GCJ-02 is up to 700 m off
_SMALLEST_SHIFT_M = 20.0
_SHIFT_STEP_M = 20.0
_BEST_SHIFTS = 30
_MUCH_CLOSER = 0.15
_ABOVE_CHANCE = 0.15  # of the way from chance to a perfect fit


def closeness_of(distance_m: Floats) -> Floats:
    """Turn each fix's `distance_m` from a road into a closeness from 0 to 1."""
    return np.exp(-((distance_m / _CLOSE_M) ** 2) / 2)


class RoadFit:
    """The fit of the points `xy` to the roads of `network`. Only the points within the network's outline count."""

    def __init__(self, network: RoadNetwork, xy: Floats) -> None:
        import shapely

        self._network = network
        self._rng = np.random.default_rng(0)
        outline = shapely.convex_hull(shapely.linestrings(np.vstack([network.start_xy, network.end_xy])))
        xy = self._rng.permutation(xy[shapely.contains_xy(outline, *xy.T)])
        square = np.floor(xy / _PLACE_M).astype(np.int64) @ np.array([1 << 32, 1])
        self._xy = xy[np.sort(np.unique(square, return_index=True)[1])][:_PLACES]

    @cached_property
    def _grid(self) -> RoadGrid:
        return road_grid(self._network, 3 * _CLOSE_M)

    def closeness(self, shifts: Floats, places: int = _PLACES) -> Floats:
        """For each of the `shifts`, give the mean closeness, from 0 to 1, of so many `places` to the nearest road."""
        moved = self._xy[:places] + shifts[:, None]
        found = candidates_for(self._grid, moved.reshape(-1, 2))
        near = closeness_of(found.distance_m[:, 0]) * (found.size > 0)
        return np.asarray(near.reshape(len(shifts), -1).mean(axis=1))

    def shift(self) -> Floats | None:
        """Give the move in metres that brings the fixes much closer to the roads, if there is one."""
        if len(self._xy) < _FEWEST_PLACES or (now := self.closeness(np.zeros((1, 2)))[0]) > 1 - _MUCH_CLOSER:
            return None
        coarse = _lattice(_LARGEST_SHIFT_M, _SHIFT_STEP_M)
        promising = coarse[np.argsort(-self.closeness(coarse, _PROBES))[:_BEST_SHIFTS]]
        fine = (promising[:, None] + _lattice(_SHIFT_STEP_M / 2, _SHIFT_STEP_M / 4)).reshape(-1, 2)
        scores = self.closeness(fine)
        best = fine[np.argmax(scores - np.hypot(*fine.T) / 20_000)]  # an even grid of streets fits at several shifts
        is_better = scores.max() > max(now + _MUCH_CLOSER, (1 + self._chance) / 2)
        return best if is_better and np.hypot(*best) >= _SMALLEST_SHIFT_M else None

    @cached_property
    def _chance(self) -> float:
        return float(self.closeness(self._rng.normal(0, 100, (50, 2))).mean())

    def is_no_better_than_chance(self) -> bool:
        """Tell whether the fixes lie hardly closer to the roads than they do when they are moved at random."""
        if len(self._xy) < _FEWEST_PLACES:
            return False
        return bool(self.closeness(np.zeros((1, 2)))[0] < self._chance + _ABOVE_CHANCE * (1 - self._chance))


def _lattice(reach_m: float, step_m: float) -> Floats:
    steps = np.arange(-reach_m, reach_m + step_m / 2, step_m)
    return np.stack(np.meshgrid(steps, steps), axis=2).reshape(-1, 2)
