"""Bend routes through the cells that a day passes between two stays.

The fastest way between two stays is often shorter than the way that was taken. So a route that misses a cell of its
move is sent through the one that lies farthest out of its way, and the same is done to the two parts. It must get to
the middle of that cell, as one that only touched its border would be too short.
"""

import numpy as np

from trajsim._support import Bools, Floats, Ints, norms, offsets_of, row_of, row_sums
from trajsim.data import Grid
from trajsim.network import RoadNetwork
from trajsim.routing import LeastCosts, Paths, fastest_path_cch, least_paths

_MIDDLE = 0.5  # of a cell's width


class Bends:
    """Finds the roads of a `network` by which routes pass the cells of a `grid`.

    Trips are rows. Their cells, and their stops, which are the roads that they must pass, are in order and padded
    anywhere with -1.
    """

    def __init__(self, network: RoadNetwork, grid: Grid) -> None:
        import shapely

        tables = network.tables
        self._grid = grid
        self.cch = fastest_path_cch(network)
        self._least_costs = LeastCosts(self.cch)
        self._xy = grid.to_xy(*network.to_lonlat(network.centre_xy).T)
        shapes = grid.to_xy(*network.to_lonlat(tables.shape_xy).T)
        self._tree = shapely.STRtree(shapely.linestrings(shapes, indices=row_of(tables.shape_offsets)))
        self._may_stop = network.main_part.copy()  # two legs must not join within a forbidden change of lanes
        self._may_stop[[road for run in network.impossible_runs for road in run[1:-1]]] = False

    def stops(self, od: Ints, cells: Ints) -> Ints:
        """Give the stops of trips between the roads `od`, which is (2, trips), that pass some `cells`.

        They are the origin, a road for each cell that the fastest route would miss, and the destination.
        """
        stops = np.column_stack([od[0], np.full(cells.shape, -1), od[1]])
        row, column = np.nonzero(cells >= 0)
        while len(row):
            known = np.flatnonzero(stops >= 0)
            after, leg = np.unique(np.searchsorted(known, row * stops.shape[1] + column + 1), return_inverse=True)
            ends = stops.ravel()[known[np.stack([after - 1, after])]]
            cell = cells[row, column]
            gates = self._fit_to_stop(self._gates(cell))
            missed = np.flatnonzero(~_share_a_road(least_paths(self.cch, *ends).take(leg), gates) & (gates.sizes > 0))
            way_m = sum(norms(self._xy[end[leg[missed]]] - self._grid.centre_xy(cell[missed])) for end in ends)
            bent = missed[_least_of_each(leg[missed], -np.asarray(way_m))]
            middle = self._fit_to_stop(self._gates(cell[bent], _MIDDLE))
            roadless = np.flatnonzero(middle.sizes == 0)
            road = self._cheapest(ends[:, leg[bent]], middle.with_rows(roadless, gates.take(bent[roadless])))
            stops[row[bent], column[bent] + 1] = road
            goes_on = np.isin(leg, leg[bent])
            goes_on[bent] = False
            row = row[goes_on]
            column = column[goes_on]
        return stops

    def passed_by(self, paths: Paths, cells: Ints) -> Ints:
        """Give those of each row's `cells` that its one of some `paths` enters."""
        row, column = np.nonzero(cells >= 0)
        is_passed = np.zeros(cells.shape, np.bool_)
        is_passed[row, column] = _share_a_road(paths.take(row), self._gates(cells[row, column]))
        return np.where(is_passed, cells, -1)

    def _fit_to_stop(self, roads: Paths) -> Paths:
        return _where(roads, self._may_stop[roads.nodes])

    def _gates(self, cells: Ints, width: float = 1) -> Paths:
        """Give the roads that cross the border of each of `cells`, or of its middle of some share of its `width`."""
        import shapely

        distinct, which = np.unique(cells, return_inverse=True)
        centre = self._grid.centre_xy(distinct).T
        half_m = width * self._grid.cell_m / 2
        cell, road = self._tree.query(shapely.boundary(shapely.box(*centre - half_m, *centre + half_m)), "intersects")
        return Paths(road, offsets_of(np.bincount(cell, minlength=len(distinct)))).take(which)

    def _cheapest(self, ends: Ints, roads: Paths) -> Ints:
        """Give the one of each row's `roads` by which the way between its two `ends` costs least."""
        row = row_of(roads.offsets)
        cost = self._least_costs(ends[0, row], roads.nodes) + self._least_costs(roads.nodes, ends[1, row])
        return np.asarray(roads.nodes[_least_of_each(row, cost)])


def legs_between(stops: Ints) -> tuple[Ints, Ints]:
    """Give the row of each leg from one of some `stops` to the next, and the legs' ends as (2, legs)."""
    row, column = np.nonzero(stops >= 0)
    first = np.flatnonzero(np.diff(row) == 0)
    return row[first], stops[row, column][np.stack([first, first + 1])]


def joined(network: RoadNetwork, legs: Paths, row: Ints) -> Paths:
    """Join the `legs` of each `row` into one route on a `network`. One with a leg that is empty is empty too.

    Loops are cut out, and so is a road at a joint that the route only touches, as a walk may do at a junction.
    """
    first = np.flatnonzero(np.diff(row, prepend=-1))
    paths = Paths(legs.nodes, legs.offsets[np.append(first, len(row))])
    paths = _where(paths, ~np.isin(row_of(paths.offsets), row[legs.sizes == 0]))
    bent = np.unique(np.delete(row, first))
    routes = paths.take(bent)
    while True:
        routes = routes.without_loops()
        route = row_of(routes.offsets)
        can_skip = (route[:-2] == route[2:]) & (network.graph.arcs_between(routes.nodes[:-2], routes.nodes[2:]) >= 0)
        skipped = np.flatnonzero(can_skip) + 1
        if not len(skipped):
            return paths.with_rows(bent, routes)
        routes = _where(routes, ~np.isin(np.arange(len(route)), skipped[np.diff(skipped, prepend=-1) > 1]))


def _where(paths: Paths, is_kept: Bools) -> Paths:
    """Give `paths` with only the nodes that `is_kept` marks."""
    return Paths(paths.nodes[is_kept], offsets_of(is_kept)[paths.offsets])


def _share_a_road(first: Paths, second: Paths) -> Bools:
    """Tell for each row whether the `first` paths and the `second` have a road in common."""
    held, sought = ((row_of(paths.offsets).astype(np.int64) << 32) + paths.nodes for paths in (first, second))
    held = np.append(np.sort(held), first.rows << 32)
    return row_sums(held[np.searchsorted(held, sought)] == sought, second.offsets) > 0


def _least_of_each(group: Ints, values: Floats) -> Ints:
    """Give the position of the least of the `values` in each `group`."""
    order = np.lexsort((values, group))
    return np.asarray(order[np.diff(group[order], prepend=-1) > 0])
