"""Find the roads near each fix, through a grid of short road pieces."""

from typing import NamedTuple

import numpy as np

from trajsim._support import (
    Bools,
    Floats,
    Ints,
    as_int64,
    inline_kernel,
    kernel,
    offsets_of,
    ranges,
    row_cumsums,
    row_of,
)
from trajsim.network import RoadNetwork
from trajsim.routing import fast_min

MAX_CANDIDATES = 10  # per fix
SQUARE_M_PER_S = 50.0  # 10 m from the fix costs 2 s, and 40 m costs 32 s
SECONDS_PER_NAT = 4.0  # the cost that makes a state e times less likely, so the noise is taken to be 10 m
_PIECE_M = 50.0


class RoadGrid(NamedTuple):
    """Straight pieces of road. Each square cell lists those that may lie within the radius of a point in it."""

    cell: Ints  # `(column << 32) + row`, sorted; only those with a piece
    first: Ints  # per cell, into `piece`
    piece: Ints  # within a cell, road by road
    road: Ints  # per piece
    line: Floats  # per piece: x, y, dx, dy, and the share of the road that lies before the piece and within it
    radius_m: float
    cell_m: float


class Candidates(NamedTuple):
    """For each fix, up to MAX_CANDIDATES places on roads, nearest first."""

    size: Ints
    road: Ints
    share: Floats  # how far along the road, from 0 to 1
    distance_m: Floats
    piece: Ints  # of the `RoadGrid`
    cost: Floats  # of the distance, in seconds, for Gaussian noise

    def take(self, rows: Ints) -> "Candidates":
        """Give the candidates of the fixes at `rows`."""
        return Candidates._make(column.take(rows, axis=0) for column in self)


def road_grid(network: RoadNetwork, radius_m: float) -> RoadGrid:
    """Index the roads that the vehicle class of `network` may use, for searches within `radius_m` of a point."""
    road, start, end = network.segments
    length = np.hypot(*(end - start).T)
    before = row_cumsums(length, offsets_of(np.bincount(road))) - length
    pieces = np.where(network.allowed[road], np.maximum(np.ceil(length / _PIECE_M), 1), 0).astype(np.int64)
    number, offsets = ranges(np.zeros_like(pieces), pieces)
    segment = row_of(offsets)
    road = road[segment]
    part = length[segment] / pieces[segment]
    step = (end - start)[segment] / pieces[segment, None]
    corner = start[segment] + step * number[:, None]
    shares = np.column_stack([before[segment] + part * number, part]) / network.shape_length_m[road, None]
    cell_m = max(radius_m, _PIECE_M)
    line = np.hstack([corner, step, shares])
    cell, piece = _cells_near(line, radius_m + cell_m / np.sqrt(2), cell_m)
    order = np.argsort(cell, kind="stable")
    cell = cell[order]
    first = np.flatnonzero(np.append(True, cell[1:] != cell[:-1]))
    return RoadGrid(cell[first], np.append(first, len(cell)), piece[order], road, line, radius_m, cell_m)


@kernel
def _cells_near(line: Floats, within_m: float, cell_m: float) -> tuple[Ints, Ints]:
    """List each cell whose centre is within `within_m` of a piece, with that piece."""
    span = int(np.ceil((within_m + _PIECE_M / 2) / cell_m - 0.5))
    room = len(line) * (2 * span + 1) ** 2
    cell = np.empty(room, np.int64)
    pieces = np.empty(room, np.uint32)
    used = 0
    for piece in range(len(line)):
        middle_column = int(np.floor((line[piece, 0] + line[piece, 2] / 2) / cell_m))
        middle_row = int(np.floor((line[piece, 1] + line[piece, 3] / 2) / cell_m))
        for column in range(middle_column - span, middle_column + span + 1):
            for row in range(middle_row - span, middle_row + span + 1):
                squared = _project(line, piece, (column + 0.5) * cell_m, (row + 0.5) * cell_m)[0]
                cell[used] = (column << 32) + row
                pieces[used] = piece
                used += squared <= within_m**2  # otherwise the entry is overwritten
    return cell[:used], pieces[:used]


def candidates_for(grid: RoadGrid, xy: Floats) -> Candidates:
    """For each point in `xy`, find the nearest place on each of the roads within the radius of `grid`."""
    shape = (len(xy), MAX_CANDIDATES)
    road, piece = np.zeros((2, *shape), np.int32)
    share, distance_m, cost = np.zeros((3, *shape), np.float32)
    found = Candidates(np.zeros(len(xy), np.int32), road, share, distance_m, piece, cost)
    # A point whose own cell has no piece looks in another, and finds none near enough.
    cell = np.searchsorted(grid.cell[:-1], _cell_of(grid, xy))
    room = np.diff(grid.first).max()
    _find_candidates(grid, xy, cell, found, np.empty(room, np.int64), np.empty(room))
    np.divide(distance_m**2, SQUARE_M_PER_S, out=cost)
    return found


def is_far_from_roads(grid: RoadGrid, xy: Floats) -> Bools:
    """For each point in `xy`, tell whether it lies in no cell of `grid`. It is then well beyond the radius."""
    cell = _cell_of(grid, xy)
    return np.asarray(grid.cell[np.searchsorted(grid.cell[:-1], cell)] != cell)


def _cell_of(grid: RoadGrid, xy: Floats) -> Ints:
    column, row = np.floor(xy.clip(-1e9, 1e9) / grid.cell_m).astype(np.int64).T
    return np.asarray((column << 32) + row)


@inline_kernel
def _project(line: Floats, piece: int, x: float, y: float) -> tuple[float, float]:
    """Give the squared distance from a point to a piece, and how far along the piece the nearest place is."""
    east = x - line[piece, 0]
    north = y - line[piece, 1]
    dx = line[piece, 2]
    dy = line[piece, 3]
    # The two `fast_min` clip to [0, 1].
    along = fast_min(-fast_min(-(east * dx + north * dy) / (dx * dx + dy * dy + 1e-9), 0.0), 1.0)
    return (east - along * dx) ** 2 + (north - along * dy) ** 2, along


@inline_kernel
def _find_candidates(grid: RoadGrid, xy: Floats, cell: Ints, found: Candidates, pieces: Ints, squares: Floats) -> None:
    """Find the nearest piece of each road that a fix's cell lists, and keep the nearest of those within the radius.

    `pieces` and `squares` are working memory, for each road's piece and its squared distance.
    """
    for fix in range(len(xy)):
        count = 0
        road = -1
        least = np.inf
        best = 0
        for at in range(grid.first[cell[fix]], grid.first[cell[fix] + 1]):
            piece = grid.piece[at]
            is_new = grid.road[piece] != road
            road = grid.road[piece]
            count += is_new & (least <= grid.radius_m**2)  # otherwise the last road's entry is overwritten
            least = np.inf if is_new else least
            squared = _project(grid.line, piece, xy[fix, 0], xy[fix, 1])[0]
            best = as_int64(piece) if squared < least else best
            least = fast_min(squared, least)
            pieces[count] = best
            squares[count] = least
        count += least <= grid.radius_m**2
        found.size[fix] = min(count, MAX_CANDIDATES)
        for place in range(found.size[fix]):
            nearest = 0
            least = np.inf
            for other in range(count):
                nearest = other if squares[other] < least else nearest
                least = fast_min(squares[other], least)
            squares[nearest] = np.inf
            best = pieces[nearest]
            along = _project(grid.line, best, xy[fix, 0], xy[fix, 1])[1]
            found.road[fix, place] = grid.road[best]
            found.piece[fix, place] = best
            found.share[fix, place] = fast_min(grid.line[best, 4] + along * grid.line[best, 5], 1.0)
            found.distance_m[fix, place] = np.sqrt(least)
