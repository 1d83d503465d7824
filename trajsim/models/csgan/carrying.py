"""The trips of days on a changed network. They are made on the first network, so that only the change alters them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from trajsim._support import Balance, Floats, Ints, Report
from trajsim.data import DRIVE, Carrier, Days, Grid, Trips, least_safe
from trajsim.models.contract import Model, opened
from trajsim.models.csgan.bends import Bends
from trajsim.models.csgan.day_routes import BENDS, bends_column, bends_of, driver_of, routed_trips, without_bends
from trajsim.models.csgan.journeys import NO_LANES, trips_with_bends
from trajsim.models.options import DrawOptions
from trajsim.network import RoadMap, RoadNetwork
from trajsim.routing import Paths


def carried_trips_of_days(
    days: Days,
    earlier: Sequence[tuple[RoadNetwork, RoadMap]],
    network: RoadNetwork,
    speed_kmh: Floats,
    options: DrawOptions,
) -> Trips:
    """Make the trips of days on the first network of an adapted model, and carry them to its present one.

    Args:
        days: The days of cells.
        earlier: The networks that the model was adapted from, each with its map onto the next.
        network: The present network.
        speed_kmh: As in `trips_of_days`.
        options: Its `router`, `seed` and `scheduler` are used.

    Returns:
        The trips, in order of departure. Only the cells that bent a route at first still hold it, so any other part
        of it is free to follow a scheme.
    """
    grid = days.frame.grid
    networks = [*(each for each, _ in earlier), network]
    trips = trips_with_bends(days, networks[0], None, speed_kmh, options.seed, options.scheduler)
    left_out = Counter(trips.report.balances["trips"].left_out)
    figures = {"ends_moved": 0, NO_LANES: trips.report[NO_LANES]}

    def reroute(some: Trips, view: RoadNetwork, od: Ints) -> Paths:
        return routed_trips(view, grid, od, bends_of(some), some.depart_ms, None, options.seed, options.scheduler).paths

    for (old, road_map), new in zip(earlier, networks[1:], strict=True):
        trips = Carrier(old, new, road_map, reroute=None if road_map.is_cut_out else reroute)(trips)
        left_out.update(trips.report["left_out"])
        figures["ends_moved"] += trips.report.get("ends_moved", 0)
        if road_map.is_cut_out:  # each piece of a trip keeps its own bends
            bends = Bends(new, grid).passed_by(trips.paths, bends_of(trips))
            trips = replace(trips, extras=trips.extras | {BENDS: bends_column(bends)})
    if router := opened(options.router):
        trips = _driven_by(router, trips, grid, options.seed, options.scheduler)
    balance = Balance(len(trips) + left_out.total(), len(trips), dict(left_out))
    return replace(without_bends(trips.sorted()), report=Report(figures, trips=balance))


def _driven_by(router: Model, trips: Trips, grid: Grid, seed: int, scheduler: str | None) -> Trips:
    """Give `trips` in which those who drive take the routes and times of a `router`, by a `seed` and a `scheduler`."""
    driver = driver_of(router, trips.network)
    drives = np.array(pc.equal(trips.extras["mode"], DRIVE))
    cars = trips[drives]
    od = np.stack([cars.first_edge, cars.last_edge])
    routed = routed_trips(driver.network, grid, od, bends_of(cars), cars.depart_ms, driver, seed, scheduler)
    provenance = least_safe(trips.provenance, router.provenance)
    cars = replace(cars, edges=routed.edges, offsets=routed.offsets, exit_s=routed.exit_s, provenance=provenance)
    return Trips.concat([cars, trips[~drives]])
