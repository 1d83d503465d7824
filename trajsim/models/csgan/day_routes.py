"""Timed routes for the moves of days, each through the cells on its way."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from trajsim._support import Ints, TrajsimError, by_rows, worker_pool
from trajsim.data import DaysOff, Grid, Trips
from trajsim.models.contract import Model
from trajsim.models.csgan.bends import Bends, joined, legs_between
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.route_choice import RouteChoice, lane_by_lane
from trajsim.models.segments import Segment
from trajsim.network import RoadNetwork
from trajsim.routing import Paths, least_paths

BENDS = "bends"  # an extra column, while trips are made: the cells for which each leaves its fastest route
_ROUTED_AT_ONCE = 16_384


def routed_trips(
    view: RoadNetwork,
    grid: Grid,
    od: Ints,
    cells: Ints,
    depart_ms: Ints,
    router: Segment | None,
    seed: int,
    scheduler: str | None,
) -> Trips:
    """Trips without ids between the roads `od`, which is (2, trips), each through its row of `cells`."""
    if router is not None and router.network.vclass != view.vclass:
        raise TrajsimError(f"The router drives as {router.network.vclass}, not {view.vclass}; train the two alike.")
    rng = np.random.default_rng([seed, 2])
    periods = (router.departures.days_off if router else DaysOff()).periods(depart_ms, view.timezone)
    keys = rng.integers(2**63, size=len(periods))
    with worker_pool(partial(_route_job, view, grid, router.route_choice if router else None), scheduler) as run:
        shards = by_rows(run, od.T, cells, periods, keys, size=_ROUTED_AT_ONCE)
    paths = Paths.concat([each[0] for each in shards])
    extras = {BENDS: bends_column(np.concatenate([each[1] for each in shards]))}
    if router is None:
        exit_s = view.free_flow_exits(*paths)
    else:
        exit_s = router.travel_times.draw(view, paths, periods, rng.random(len(periods)), rng)
    return Trips(view, pa.nulls(len(depart_ms), pa.string()), depart_ms, *paths, exit_s, extras=extras)


def driver_of(router: Model, network: RoadNetwork) -> Segment:
    """Give the main segment of a `router`, which must be on this `network`."""
    if not router.segments:
        raise TrajsimError("The `router` must be a trip model; train one on the same network.")
    network.require_same(router.network.fingerprint, "The router")
    return router.segments[0]


def bends_column(bends: Ints) -> pa.Array:
    """Give the `bends` of some trips, which is (trips, cells), as their column `BENDS`."""
    return pa.FixedSizeListArray.from_arrays(pa.array(bends.ravel()), bends.shape[1])


def bends_of(trips: Trips) -> Ints:
    """Give the cells that bend each of some `trips`, padded with -1."""
    column = trips.extras[BENDS]
    return np.array(column.flatten()).reshape(len(trips), column.type.list_size)


def without_bends(trips: Trips) -> Trips:
    """Give the finished `trips`, without the column `BENDS`."""
    return replace(trips, extras={name: column for name, column in trips.extras.items() if name != BENDS})


def _route_job(
    view: RoadNetwork, grid: Grid, route_choice: RouteChoice | None
) -> Callable[[tuple[Ints, ...]], tuple[Paths, Ints]]:
    """For `worker_pool`: from trips' ends, cells, periods and keys to their paths, and the cells that bent those."""
    bends = Bends(view, grid)
    chooser = route_choice or (LogitRouteChoice(view, scale_s=0) if view.impossible_runs else None)

    def route(shard: tuple[Ints, ...]) -> tuple[Paths, Ints]:
        ends, cells, periods, keys = shard
        stops = bends.stops(ends.T, cells)
        row, od = legs_between(stops)
        number = np.arange(len(row)) - np.searchsorted(row, row)
        legs = _chosen(chooser, od, periods[row], keys[row] ^ number) if chooser else least_paths(bends.cch, *od)
        return joined(view, legs, row), np.where(stops[:, 1:-1] >= 0, cells, -1)

    return route


def _chosen(chooser: RouteChoice, od: Ints, periods: Ints, keys: Ints) -> Paths:
    """Give the routes of a `chooser` between the roads `od`, which is (2, routes), by their `periods` and `keys`."""
    paths = lane_by_lane(chooser, od[0], od[1], periods, keys)
    lost = np.flatnonzero(paths.sizes == 0)  # a person's trips must join up, so these keep the forbidden change
    return paths.with_rows(lost, chooser.routes(od[0, lost], od[1, lost], periods[lost], keys[lost]))
