"""Find the roads near each fix, through a grid of short road pieces."""

from typing import NamedTuple

import numpy as np

from trajsim.arrays import Floats, Ints
from trajsim.compiled import hot
from trajsim.network import RoadNetwork
from trajsim.ragged import offsets_of, ranges, row_cumsums, row_of

MOST = 10  # candidates per fix
_PIECE_M = 50.0


class RoadGrid(NamedTuple):
    """Straight pieces of road, sorted by the cell that holds their middle."""

    cell: Ints
    road: Ints
    line: Floats  # x, y, dx, dy, and the share of the road that lies before the piece and within it
    radius_m: float
    cell_m: float


class Candidates(NamedTuple):
    """For each fix, up to MOST places on roads, nearest first."""

    size: Ints
    road: Ints
    share: Floats  # how far along the road, from 0 to 1
    distance_m: Floats


def road_grid(network: RoadNetwork, radius_m: float) -> RoadGrid:
    """Index the roads that the network's vehicle class may use."""
    road, start, end = network.segments
    length = np.hypot(*(end - start).T)
    before = row_cumsums(length, offsets_of(np.bincount(road))) - length
    pieces = np.where(network.allowed[road], np.maximum(np.ceil(length / _PIECE_M), 1), 0).astype(np.int64)
    number, offsets = ranges(np.zeros_like(pieces), pieces)
    segment = row_of(offsets)
    road, part = road[segment], length[segment] / pieces[segment]
    step = (end - start)[segment] / pieces[segment, None]
    corner = start[segment] + step * number[:, None]
    shares = np.column_stack([before[segment] + part * number, part]) / network.length_m[road, None]
    cell_m = radius_m + _PIECE_M / 2
    column, row = np.floor((corner + step / 2) / cell_m).astype(np.int64).T
    cell = (column << 32) + row
    order = np.argsort(cell, kind="stable")
    return RoadGrid(cell[order], road[order], np.hstack([corner, step, shares])[order], radius_m, cell_m)


def candidates_for(grid: RoadGrid, xy: Floats) -> Candidates:
    """The nearest place on each of the roads within the grid's radius of each point."""
    shape = (len(xy), MOST)
    found = Candidates(
        np.zeros(len(xy), np.int32), np.empty(shape, np.int32), np.empty(shape, np.float32), np.empty(shape, np.float32)
    )
    _find(grid, xy, found)
    return found


@hot
def _find(grid: RoadGrid, xy: Floats, found: Candidates) -> None:
    line = grid.line
    for fix in range(len(xy)):
        x, y = xy[fix, 0], xy[fix, 1]
        if not abs(x) + abs(y) < 1e9:
            continue
        column, row = int(np.floor(x / grid.cell_m)), int(np.floor(y / grid.cell_m))
        for near in range(column - 1, column + 2):
            piece = _first_at_least(grid.cell, (near << 32) + row - 1)
            while piece < len(grid.cell) and grid.cell[piece] <= (near << 32) + row + 1:
                east, north, dx, dy = x - line[piece, 0], y - line[piece, 1], line[piece, 2], line[piece, 3]
                along = min(max((east * dx + north * dy) / (dx * dx + dy * dy + 1e-9), 0.0), 1.0)
                squared = (east - along * dx) ** 2 + (north - along * dy) ** 2
                if squared <= grid.radius_m**2:
                    share = min(line[piece, 4] + along * line[piece, 5], 1.0)
                    _insert(found, fix, grid.road[piece], share, np.sqrt(squared))
                piece += 1


@hot
def _first_at_least(values: Ints, wanted: int) -> int:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@hot
def _insert(found: Candidates, fix: int, road: int, share: float, distance: float) -> None:
    """Keep the fix's list sorted by distance, with each road in it once."""
    place = 0
    while place < found.size[fix] and found.road[fix, place] != road:
        place += 1
    if place == found.size[fix] and place < MOST:
        found.size[fix] += 1
    else:
        place = min(place, MOST - 1)
        if found.distance_m[fix, place] <= distance:
            return
    while place > 0 and found.distance_m[fix, place - 1] > distance:
        found.road[fix, place] = found.road[fix, place - 1]
        found.share[fix, place] = found.share[fix, place - 1]
        found.distance_m[fix, place] = found.distance_m[fix, place - 1]
        place -= 1
    found.road[fix, place], found.share[fix, place], found.distance_m[fix, place] = road, share, distance
