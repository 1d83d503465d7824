"""The demand of an OD matrix, as it is."""

import numpy as np

from trajsim._support import Balance, Bools, Floats, Ints, Report, TrajsimError, nonzero, offsets_of, row_of
from trajsim.data import ODMatrix
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.route_choice import RouteChoice
from trajsim.network import Zones
from trajsim.planning.calibration.slices import PROFILE, coverage
from trajsim.routing import Paths

_EVEN_HOURS = 4  # trips depart evenly in an interval of at most so many hours, and by the daily profile in a longer one
_REDRAWS = 60
_MOST_LOST = 0.1  # of the trips
_GOLDEN = (5**0.5 - 1) / 2


def matrix_demand(
    matrix: ODMatrix, rows: Bools, route_choice: RouteChoice, size: int, rng: np.random.Generator
) -> tuple[RouteDemand, Report]:
    """Share the trips of each pair of zones among pairs of roads, by the roads' weights.

    Args:
        matrix: The matrix.
        rows: Which of its rows are of this vehicle class.
        route_choice: It says which roads are joined.
        size: About so many pairs of roads are drawn.
        rng: The source of random numbers.

    Returns:
        The demand, with one pattern for each interval and without routes. Then the account of the trips.
    """
    zones = matrix.zones
    cells, cell = np.unique((matrix.origin * len(zones.names) + matrix.destination)[rows], return_inverse=True)
    times = np.column_stack([matrix.begin_s, matrix.end_s, matrix.is_off])[rows]
    intervals, interval = np.unique(times, axis=0, return_inverse=True)
    trips = np.zeros((len(intervals), len(cells)))
    np.add.at(trips, (interval.ravel(), cell), matrix.count[rows])
    of_cell = trips.sum(axis=0)
    offsets = offsets_of(np.ceil(size * of_cell / of_cell.sum()).astype(np.int64))
    own = row_of(offsets)
    pair = np.stack(np.divmod(cells, len(zones.names)))
    # Evenly spaced chances give each source and sink its weight closely. Later draws are plain random ones.
    step = np.arange(len(own)) - offsets[own]
    chance = np.stack(
        [
            (step + rng.random(len(cells))[own]) / np.diff(offsets)[own],
            (step * _GOLDEN + rng.random(len(cells))[own]) % 1,
        ]
    )
    ends = np.zeros((2, len(own)), np.int32)
    waiting = np.arange(len(own))
    for attempt in range(_REDRAWS):
        drawn = np.stack([_roads(zones, route_choice, end, pair[end, own[waiting]], chance[end]) for end in (0, 1)])
        is_good = (drawn >= 0).all(axis=0) & ((drawn[0] != drawn[1]) | (attempt > _REDRAWS // 2))
        is_good[is_good] = np.isfinite(route_choice.least_costs(*drawn[:, is_good]))
        ends[:, waiting] = drawn
        waiting = waiting[~is_good]
        chance = rng.random((2, len(waiting)))
    kept = np.setdiff1d(np.arange(len(own)), waiting)
    pairs_of_roads = np.bincount(own[kept], minlength=len(cells))
    lost = float(of_cell[pairs_of_roads == 0].sum())
    unjoined = [" to ".join(zones.names[zone] for zone in each) for each in pair[:, pairs_of_roads == 0].T]
    vclass = route_choice.network.vclass
    if lost > _MOST_LOST * of_cell.sum():
        raise TrajsimError(
            f"{lost / of_cell.sum():.0%} of the matrix's trips have no route for {vclass}, such as those from zone "
            f"{unjoined[0]}; check the zones' sources and sinks."
        )
    mix = coverage(*intervals.T)
    mix *= np.where(intervals[:, 1] - intervals[:, 0] > 3600 * _EVEN_HOURS, PROFILE[:, None], 1)
    weights = (trips / pairs_of_roads.clip(1)).astype(np.float32)[:, own[kept]]
    keys = rng.integers(2**63, size=len(kept))
    demand = RouteDemand(
        ends[:, kept], Paths.empty(len(kept)), keys, weights, mix / mix.sum(axis=0), len(route_choice.network)
    )
    total = float(of_cell.sum())
    left_out = {"between zones that no route joins": lost} if lost else {}
    figures = {"left_out": nonzero({cause: np.ceil(each) for cause, each in left_out.items()}), "not_joined": unjoined}
    return demand, Report(figures, trips=Balance(total, total - lost, left_out))


def _roads(zones: Zones, route_choice: RouteChoice, end: int, zone: Ints, chance: Floats) -> Ints:
    """Choose a source (`end` 0) or a sink (1) of each `zone` by its `chance`; -1 if none is open to the class."""
    weight = zones.weight[end] * route_choice.network.allowed[zones.road]
    total = np.bincount(zones.zone, weight, len(zones.names))
    running = np.cumsum(weight / total.clip(1e-300)[zones.zone])
    place = (np.cumsum(total > 0) - 1)[zone] + chance.clip(1e-9, 1 - 1e-9)
    return np.where(total[zone] > 0, zones.road[np.searchsorted(running, place).clip(0, len(running) - 1)], -1)
