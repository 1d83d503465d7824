"""The demand that stands in for the usual prior of a vehicle class: a matrix, or an earlier calibration."""

from dataclasses import replace
from typing import Any

import numpy as np

from trajsim.data import ODMatrix
from trajsim.models.demand.contract import lies_on
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.segments import Segment
from trajsim.network import cluster
from trajsim.planning.calibration.matrix import matrix_demand
from trajsim.planning.calibration.to_counts import Drivers, Given

_MATRIX_ROUTES = 250_000
_ZONES = 100


def given_demand(
    matrix: ODMatrix | None,
    calibrated: list[Segment],
    drivers: Drivers,
    size: int,
    rng: np.random.Generator,
    *,
    is_main: bool,
    is_alone: bool,
) -> tuple[Given | None, dict[str, Any]]:
    """Find what is given of a class. One that has nothing of its own goes where the others do.

    Args:
        matrix: The user's, if any.
        calibrated: The segments of an earlier calibration.
        drivers: Those of the class.
        size: About so many pairs of roads stand for a matrix that counts will correct.
        rng: The source of random numbers.
        is_main: Whether it has the matrix's trips of no class.
        is_alone: Whether it has no counts, so that a matrix must be reproduced closely.

    Returns:
        The demand, if one is given, and the account of the matrix's trips.
    """
    network = drivers.route_choice.network
    earlier = sorted(calibrated, key=lambda each: each.vclass != network.vclass)
    if matrix is not None:
        rows = np.isin(matrix.vclass, [network.vclass, *[""] * is_main])
        has_level = bool(rows.any())
        if has_level or not (earlier and earlier[0].vclass == network.vclass):
            size = int(np.clip(3 * matrix.count[rows].sum(), size, _MATRIX_ROUTES)) if is_alone else size
            demand, report = matrix_demand(matrix, rows | (not has_level), drivers.route_choice, size, rng)
            return Given(demand, matrix.zones.holding.clip(0), has_level), {"matrix_trips": report} if has_level else {}
    if not earlier or not lies_on(earlier[0].demand, network):
        return None, {}
    has_level = earlier[0].vclass == network.vclass
    demand = demand_as_drawn(earlier[0])
    zone = cluster(network.centre_xy, demand.end_weight.sum(axis=0), _ZONES, 0)[0]
    return Given(demand if has_level else demand.without_routes(), zone, has_level), {}


def demand_as_drawn(segment: Segment) -> RouteDemand:
    """Give the demand of a calibrated `segment`, with as many trips as its departures now have."""
    demand = segment.demand
    assert isinstance(demand, RouteDemand)
    factor = segment.departures.rate[:2].sum() / demand.rate.sum()
    return replace(demand, mix=demand.mix * factor)
