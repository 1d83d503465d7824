"""Search for the move that lays a cloud of points onto a network's roads, by cross-correlating two rasters."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, norms
from trajsim.matching.candidates import RoadGrid

CELL_M = 10.0
_REACH_M = 5000.0  # China's GCJ-02 is up to 700 m off, and its BD-09 twice as far
_WINDOW_M = 6000.0  # points farther than this from the middle of the cloud are left out, to bound the rasters
_CLOSE_M = 15.0
_SURROUNDINGS_M = 250.0
_SAME_PEAK_M = 70.0
_TIE = 0.5  # times the root of the number of points; two scores that differ by less are equally good


class Shift(NamedTuple):
    """The best move that was found."""

    xy: Floats  # metres east and north
    is_unique: bool  # an even grid of streets, or a few points, fit as well after other moves


def best_shift(grid: RoadGrid, xy: Floats) -> Shift | None:
    """Give the shortest of the moves that best lay the points `xy` onto the roads of `grid`, if any are in reach."""
    from scipy.signal import fftconvolve

    on_roads = _points_on_roads(grid)
    xy = xy[_is_within(xy, on_roads, _REACH_M)]
    if not len(xy):
        return None
    middle = xy[np.argmin(norms(xy - np.median(xy, axis=0)))]
    xy = xy[norms(xy - middle) <= _WINDOW_M]
    on_roads = on_roads[_is_within(on_roads, xy, _REACH_M)]
    if not len(on_roads):
        return None
    cloud, cloud_corner = _raster(xy, 0)
    roads, roads_corner = _raster(on_roads, _SURROUNDINGS_M)
    scores = fftconvolve(_closeness_above_chance(roads), cloud[::-1, ::-1])
    cells = np.argwhere(scores >= scores.max() - _TIE * np.sqrt(len(xy)))
    ties = roads_corner - cloud_corner + CELL_M * (cells - cloud.shape + 1)
    is_shortest = norms(ties - ties[np.argmin(norms(ties))]) <= _SAME_PEAK_M
    return Shift(ties[np.argmax(np.where(is_shortest, scores[tuple(cells.T)], -np.inf))], bool(is_shortest.all()))


def _points_on_roads(grid: RoadGrid) -> Floats:
    """Give points along every piece of road, less than a cell apart."""
    start, step = grid.line[:, None, :2], grid.line[:, None, 2:4]
    count = int(norms(step[:, 0]).max() / CELL_M) + 2
    return np.asarray((start + step * np.linspace(0, 1, count)[:, None]).reshape(-1, 2))


def _is_within(xy: Floats, others: Floats, margin_m: float) -> Bools:
    """Tell which points `xy` lie within `margin_m` of the box around the `others`."""
    return np.asarray(((xy >= others.min(axis=0) - margin_m) & (xy <= others.max(axis=0) + margin_m)).all(axis=1))


def _raster(xy: Floats, margin_m: float) -> tuple[Floats, Floats]:
    """Mark the cells that hold a point. Give them, and the middle of the first."""
    corner = xy.min(axis=0) - margin_m
    cells = np.rint((xy - corner) / CELL_M).astype(np.int64)
    marked = np.zeros(cells.max(axis=0) + 1 + int(margin_m / CELL_M), np.float32)
    marked[tuple(cells.T)] = 1
    return marked, corner


def _closeness_above_chance(roads: Floats) -> Floats:
    """Give each cell's closeness to a road, less that of its surroundings. So dense streets attract no shift."""
    from scipy.ndimage import distance_transform_edt, uniform_filter

    closeness = np.exp(-((distance_transform_edt(roads == 0, CELL_M).astype(np.float32) / _CLOSE_M) ** 2) / 2)
    return np.asarray(closeness - uniform_filter(closeness, int(_SURROUNDINGS_M / CELL_M)))
