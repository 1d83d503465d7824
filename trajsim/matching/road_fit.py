"""How well a cloud of fixes lies on a network's roads: as it is, and when it is moved."""

import numpy as np

from trajsim._support import Floats
from trajsim.matching.candidates import candidates_for, road_grid
from trajsim.matching.shift_search import CELL_M, Shift, best_shift
from trajsim.network import RoadNetwork

_CLOSE_M = 12.0  # the scale of a fix's closeness to the nearest road
_BESIDE_M = 3 * _CLOSE_M  # a fix that is farther from every road has no closeness
_ON_THE_MAP_M = 100.0
_PLACE_M = 50.0  # fixes in one such square count once, so that a depot counts for little
_PLACES = 400
_MANY_PLACES = 60
_FEW_PLACES = 20
_SMALLEST_SHIFT_M = 20.0
_LASTING_ERROR_M = 50.0  # one receiver may be so far off for a whole trip
_MUCH_CLOSER = 0.15
_NEARLY_ALL = 0.8
_MOVES = 500
_MOVE_M = (30.0, 150.0)  # far enough to leave a road, and near enough to stay among the same streets


def closeness_of(distance_m: Floats) -> Floats:
    """Turn each fix's `distance_m` from a road into a closeness from 0 to 1."""
    return np.exp(-((distance_m / _CLOSE_M) ** 2) / 2)


class RoadFit:
    """The fit of the points `xy` to the roads of `network`."""

    def __init__(self, network: RoadNetwork, xy: Floats) -> None:
        from scipy.spatial import KDTree

        self._grid = road_grid(network, _BESIDE_M)
        self._pieces = KDTree(self._grid.line[:, :2] + self._grid.line[:, 2:4] / 2)
        rng = np.random.default_rng(0)
        xy = rng.permutation(xy[np.isfinite(xy).all(axis=1)])
        square = np.floor(xy / _PLACE_M).astype(np.int64) @ np.array([1 << 32, 1])
        self._places = xy[np.sort(np.unique(square, return_index=True)[1])]
        self._on_the_map = self._near_roads(self._places)[:_PLACES]
        angle = rng.uniform(0, 2 * np.pi, _MOVES)
        length_m = np.sqrt(rng.uniform(_MOVE_M[0] ** 2, _MOVE_M[1] ** 2, _MOVES))
        self._moves = length_m[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])

    @property
    def places_beside_roads(self) -> int:
        """The number of distinct places that have some closeness to a road."""
        return int(np.count_nonzero(self._closeness(self._places)))

    def luck(self) -> float:
        """Give the share of random moves after which the fixes lie as close to the roads as they do now.

        It is near 0 for fixes that follow the roads, however noisy they are. For others, any share is as likely.
        Moving the cloud as a whole allows for the fixes of one track lying in a row.
        """
        in_reach = self._near_roads(self._places, _MOVE_M[1] + _BESIDE_M)[:_PLACES]
        return float(np.mean(self._closeness(in_reach, self._moves).sum(axis=1) >= self._closeness(in_reach).sum()))

    def shift(self, matched_closeness: float) -> Shift | None:
        """Give the move that brings the fixes much closer to the roads, if there is one.

        `matched_closeness` is the mean closeness of those fixes that were matched where they are.
        """
        here = self._on_the_map
        now = self._closeness(here).mean() if len(here) else 0.0
        if len(here) < _MANY_PLACES:  # those where a track leaves the map weigh too much among so few
            now = max(now, matched_closeness)
        # A few places may lie on roads by luck, where the fixes overlap a corner of the map.
        may_be_luck = len(here) < _FEW_PLACES and len(self._places) >= _MANY_PLACES
        if now > 1 - _MUCH_CLOSER and not may_be_luck:
            return None
        if (found := best_shift(self._grid, self._places[:_PLACES])) is None:
            return None
        there = self._near_roads(self._places + found.xy)
        is_telling = found.is_unique and np.hypot(*found.xy) > _LASTING_ERROR_M
        if len(there) < (_FEW_PLACES if is_telling else _MANY_PLACES):
            return None
        steps = np.linspace(-CELL_M, CELL_M, 9)
        nudges = np.stack(np.meshgrid(steps, steps), axis=2).reshape(-1, 2)
        scores = self._closeness(there[:_PLACES], nudges).mean(axis=1)
        best = found.xy + nudges[np.argmax(scores)]
        chance = self._closeness(there[:_PLACES], self._moves).mean()
        explains_all = may_be_luck and found.is_unique and len(there) >= _NEARLY_ALL * len(self._places)
        is_better = scores.max() > (1 + chance) / 2 and (explains_all or scores.max() > now + _MUCH_CLOSER)
        return found._replace(xy=best) if is_better and np.hypot(*best) >= _SMALLEST_SHIFT_M else None

    def _near_roads(self, xy: Floats, within_m: float = _ON_THE_MAP_M) -> Floats:
        """Give those of the points `xy` that have a road about `within_m` of them."""
        return np.asarray(xy[self._pieces.query(xy, distance_upper_bound=within_m)[0] < np.inf])

    def _closeness(self, xy: Floats, moves: Floats | None = None) -> Floats:
        """For each of the `moves`, or for none, give the closeness of each point `xy` to its nearest road."""
        moved = xy[None] if moves is None else xy + moves[:, None]
        found = candidates_for(self._grid, moved.reshape(-1, 2))
        return np.asarray((closeness_of(found.distance_m[:, 0]) * (found.size > 0)).reshape(moved.shape[:2]))
