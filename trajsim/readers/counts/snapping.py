"""Find the roads that a count is on, from its position and its direction."""

import numpy as np
import shapely

from trajsim._support import Floats
from trajsim.network import RoadNetwork
from trajsim.readers.counts.words import BOTH

REACH_M = 50.0
_WIDEST = np.cos(np.radians(68))  # a street that is called northbound may run well off north
_ASKEW_M = 30.0  # what a right angle to the stated direction would add to a road's distance
_OPPOSITE = -np.cos(np.radians(25))


class Snapper:
    """Finds roads of a `network` by position."""

    def __init__(self, network: RoadNetwork) -> None:
        self.network = network
        road, start, end = network.segments
        is_open = network.allowed[road] & (start != end).any(axis=1)
        self.road = road[is_open]
        self.lines = shapely.linestrings(np.stack([start, end], axis=1)[is_open])
        along = (end - start)[is_open]
        self.heading = along / np.linalg.norm(along, axis=1, keepdims=True)
        self.tree = shapely.STRtree(self.lines)

    def roads_at(self, xy: Floats, bearing: float) -> tuple[list[int], float]:
        """Give the road at the point `xy` with this `bearing`, or the roads of both directions, and the distance."""
        wanted = None if bearing == BOTH else np.array([np.sin(np.radians(bearing)), np.cos(np.radians(bearing))])
        segment, metres = self._nearest(xy, wanted, _WIDEST)
        if segment < 0:
            return [], metres
        road = int(self.road[segment])
        return ([road] if wanted is not None else self.with_opposite(road, xy, self.heading[segment])), metres

    def agreement(self, road: int, bearing: float) -> float:
        """Give the cosine of the angle between a `bearing` and the line from the start of a `road` to its end."""
        tables = self.network.tables
        start, end = tables.shape_xy[[tables.shape_offsets[road], tables.shape_offsets[road + 1] - 1]]
        return float(np.cos(np.arctan2(*(end - start)) - np.radians(bearing)))

    def with_opposite(self, road: int, xy: Floats | None = None, heading: Floats | None = None) -> list[int]:
        """Give a `road` and its street's other direction, if it has one at `xy`, where it has this `heading`."""
        network = self.network
        is_as_long = np.abs(network.shape_length_m / network.shape_length_m[road] - 1) < 0.2
        is_back = network.tables.opposite(road) & network.allowed & is_as_long
        if is_back.any():
            return sorted({road, int(is_back.argmax())})
        own = np.flatnonzero(self.road == road)
        if not len(own):
            return [road]
        middle = own[len(own) // 2]
        xy = shapely.get_coordinates(self.lines[middle]).mean(axis=0) if xy is None else xy
        segment, _ = self._nearest(xy, -(self.heading[middle] if heading is None else heading), -_OPPOSITE)
        if segment < 0:
            return [road]
        other = int(self.road[segment])  # the other carriageway, unless it is half of a two-way street
        return [road] if (network.tables.opposite(other) & network.allowed).any() else sorted({road, other})

    def _nearest(self, xy: Floats, heading: Floats | None, least_cosine: float) -> tuple[int, float]:
        if not np.isfinite(xy).all():
            return -1, np.inf
        point = shapely.points(xy)
        near = np.sort(self.tree.query(point, "dwithin", REACH_M))
        cosine = np.ones(len(near)) if heading is None else self.heading[near] @ heading
        metres = shapely.distance(self.lines[near], point)
        score = np.where(cosine >= least_cosine, metres + _ASKEW_M * (1 - cosine), np.inf)
        if not np.isfinite(score).any():
            return -1, np.inf
        return int(near[score.argmin()]), float(metres[score.argmin()])
