"""Days to trips: each move between stays becomes a timed route, on foot, by bicycle or by car."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import (
    Balance,
    Floats,
    Ints,
    PathLike,
    Report,
    TrajsimError,
    by_rows,
    nonzero,
    offsets_of,
    worker_pool,
)
from trajsim.data import (
    BIKE,
    DRIVE,
    MODE_CLASSES,
    MODES,
    PUBLIC,
    WALK,
    Carrier,
    Days,
    DaysOff,
    Grid,
    Moves,
    Trips,
    least_safe,
    made_from,
    moves_of,
)
from trajsim.models.contract import Model, opened
from trajsim.models.csgan.bends import Bends, joined, legs_between
from trajsim.models.csgan.modes import modes_of
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.options import DrawOptions, SeedOptions
from trajsim.models.route_choice import RouteChoice, lane_by_lane
from trajsim.models.segments import Segment
from trajsim.network import RoadMap, RoadNetwork
from trajsim.routing import Paths, least_paths

_SNAP_CELLS = 1.5
_SHORTEST_STAY_MS = 60_000
_ROUTED_AT_ONCE = 16_384
_BENDS = "bends"  # an extra column, while trips are made: the cells for which each leaves its fastest route


@dataclass(frozen=True)
class ModeNetworks:
    """The modes that a network offers, and the roads on which stays are placed."""

    network: RoadNetwork
    views: dict[str, RoadNetwork]
    anchors: Ints  # open to every mode offered, and each within reach of all the others

    @classmethod
    def of(cls, network: RoadNetwork) -> "ModeNetworks":
        """Find the modes of `network`. If no lane is set aside for walking or cycling, it is for cars alone."""
        views = {DRIVE: network}
        usable = network.main_part
        if network.has_lanes_only_for(MODE_CLASSES[WALK]) or network.has_lanes_only_for(MODE_CLASSES[BIKE]):
            for mode in (WALK, BIKE):
                view = network.view(MODE_CLASSES[mode]) if network.permits(MODE_CLASSES[mode]) else None
                if view is not None and (usable & view.main_part).sum() >= network.main_part.sum() / 5:
                    views[mode] = view
                    usable = usable & view.main_part
        return cls(network, views, np.flatnonzero(usable))

    def roads_for(self, days: Days, seed: int) -> Ints:
        """Draw by `seed` a road in or near the cell of each slot of `days`, or -1 off the map.

        The result is (days, slots). The road is the same whenever that person is in that cell.
        """
        from scipy.spatial import KDTree

        if not len(days):
            return np.zeros(days.cells.shape, np.int64)
        grid = days.frame.grid
        xy = grid.to_xy(*self.network.to_lonlat(self.network.centre_xy[self.anchors]).T)
        cells, which = np.unique(days.cells, return_inverse=True)
        tree = KDTree(xy)
        centres = grid.centre_xy(cells)
        distance, nearest = tree.query(centres)
        inside = tree.query_ball_point(centres, grid.cell_m / 2, p=np.inf, return_sorted=True)
        choices = [found or [near] for found, near in zip(inside, nearest, strict=True)]
        sizes = np.array([len(each) for each in choices])
        rng = np.random.default_rng([seed, 0])
        quantile = (rng.random(len(days))[:, None] * (1 + 1000 * rng.random(len(cells)))[which]) % 1
        roads = self.anchors[np.concatenate(choices)[offsets_of(sizes)[which] + (quantile * sizes[which]).astype(int)]]
        return np.where(distance[which] <= _SNAP_CELLS * grid.cell_m, roads, -1)


def trips_of_days(
    days: Days,
    network: RoadNetwork,
    *,
    router: Model | PathLike | None = None,
    speed_kmh: Floats | None = None,
    seed: int = 0,
    scheduler: str | None = None,
) -> Trips:
    """Turn each move between two stays into a timed route through the cells on its way.

    One person's trips join up, and never overlap.

    Args:
        days: The days of cells.
        network: The roads of the same city.
        router: A trip model, or its file, that chooses the routes and times of those who drive. Without one they
            take the fastest path at free flow, as walkers and cyclists do.
        speed_kmh: The speed of each day's modality, which picks the mode of a move without a label. By default it is
            the day's own.
        seed: The same seed gives the same trips.
        scheduler: The address of a Dask scheduler, whose workers then find the routes.

    Returns:
        The trips, in order of departure. Their report counts the moves that became no trip.
    """
    seed = SeedOptions(seed=seed).seed
    return _finished(_trips_with_bends(days, network, opened(router), speed_kmh, seed, scheduler))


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
    trips = _trips_with_bends(days, networks[0], None, speed_kmh, options.seed, options.scheduler)
    left_out = Counter(trips.report.balances["trips"].left_out)
    ends_moved = 0

    def reroute(some: Trips, view: RoadNetwork, od: Ints) -> Paths:
        return _routed(view, grid, od, _bends_of(some), some.depart_ms, None, options.seed, options.scheduler).paths

    for (old, road_map), new in zip(earlier, networks[1:], strict=True):
        trips = Carrier(old, new, road_map, reroute=None if road_map.is_cut_out else reroute)(trips)
        left_out.update(trips.report["left_out"])
        ends_moved += trips.report.get("ends_moved", 0)
        if road_map.is_cut_out:  # each piece of a trip keeps its own bends
            bends = Bends(new, grid).passed_by(trips.paths, _bends_of(trips))
            trips = replace(trips, extras=trips.extras | {_BENDS: _as_column(bends)})
    if router := opened(options.router):
        trips = _driven_by(router, trips, grid, options.seed, options.scheduler)
    balance = Balance(len(trips) + left_out.total(), len(trips), dict(left_out))
    return replace(_finished(trips.sorted()), report=Report({"ends_moved": ends_moved}, trips=balance))


def _trips_with_bends(
    days: Days, network: RoadNetwork, router: Model | None, speed_kmh: Floats | None, seed: int, scheduler: str | None
) -> Trips:
    """Do the work of `trips_of_days`, and keep the column `_BENDS`."""
    driver = _driver_of(router, network) if router else None
    mode_networks = ModeNetworks.of(network.view(timezone=days.frame.timezone))
    rng = np.random.default_rng([seed, 1])
    roads = mode_networks.roads_for(days, seed)
    if len(days) and (roads < 0).all():
        raise TrajsimError("None of the days' cells lies on the network; use a network of the same city.")
    moves = moves_of(days, roads >= 0)
    all_moves = len(moves_of(days).day)
    off_map = all_moves - len(moves.day)
    od = roads[moves.day, np.stack([moves.start, moves.stop])]
    apart = od[0] != od[1]
    moves = Moves._make(column[apart] for column in moves)
    od = od[:, apart]

    mode = modes_of(days, moves, days.speed_kmh if speed_kmh is None else speed_kmh, rng)
    mode[~np.isin(mode, [MODES.index(each) for each in mode_networks.views])] = MODES.index(DRIVE)
    depart_slot = moves.start + 1 + rng.random(len(mode)) / 2
    depart_ms = days.start_ms[moves.day] + (depart_slot * days.frame.slot_ms).astype(int)
    groups = [np.flatnonzero(mode == MODES.index(each)) for each in mode_networks.views]
    cells = moves.passed_cells(days)
    tables = []
    for (each, view), rows in zip(mode_networks.views.items(), groups, strict=True):
        chooser = driver if each == DRIVE else None
        tables.append(
            _routed(view, days.frame.grid, od[:, rows], cells[rows], depart_ms[rows], chooser, seed, scheduler)
        )
    trips = Trips.concat(tables)[np.argsort(np.concatenate(groups))]

    # A person's later trips wait until the one before has arrived.
    number = np.arange(len(mode)) - np.searchsorted(moves.day, moves.day)
    for later in range(1, number.max(initial=0) + 1):
        rows = np.flatnonzero(number == later)
        arrival = depart_ms[rows - 1] + np.ceil(1000 * trips.duration_s[rows - 1]).astype(int)
        depart_ms[rows] = np.maximum(depart_ms[rows], arrival + _SHORTEST_STAY_MS)

    person = days.day_id.take(moves.day)
    ids = pc.binary_join_element_wise(person, pa.array(number).cast(pa.string()), ".")
    extras = {"person_id": person, "mode": pa.array(MODES).take(mode), **trips.extras}
    provenance = made_from(days.provenance, router.provenance if router else PUBLIC)
    trips = replace(trips, trip_id=ids, depart_ms=depart_ms, provenance=provenance, extras=extras).sorted()
    left_out = {"to or from a place off the network": off_map, "between two stays on one road": int((~apart).sum())}
    modes = dict(zip(MODES, np.bincount(mode, minlength=len(MODES)).tolist(), strict=True))
    balance = Balance(all_moves, len(trips), nonzero(left_out))
    report = Report({"people": len(days), "modes": modes, "left_out": balance.left_out}, trips=balance)
    return replace(trips, report=report)


def _driven_by(router: Model, trips: Trips, grid: Grid, seed: int, scheduler: str | None) -> Trips:
    """Give `trips` in which those who drive take the routes and times of a `router`, by a `seed` and a `scheduler`."""
    driver = _driver_of(router, trips.network)
    drives = np.array(pc.equal(trips.extras["mode"], DRIVE))
    cars = trips[drives]
    od = np.stack([cars.first_edge, cars.last_edge])
    routed = _routed(driver.network, grid, od, _bends_of(cars), cars.depart_ms, driver, seed, scheduler)
    provenance = least_safe(trips.provenance, router.provenance)
    cars = replace(cars, edges=routed.edges, offsets=routed.offsets, exit_s=routed.exit_s, provenance=provenance)
    return Trips.concat([cars, trips[~drives]])


def _as_column(bends: Ints) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(pa.array(bends.ravel()), bends.shape[1])


def _bends_of(trips: Trips) -> Ints:
    column = trips.extras[_BENDS]
    return np.array(column.flatten()).reshape(len(trips), column.type.list_size)


def _finished(trips: Trips) -> Trips:
    return replace(trips, extras={name: column for name, column in trips.extras.items() if name != _BENDS})


def _driver_of(router: Model, network: RoadNetwork) -> Segment:
    """Give the main segment of a `router`, which must be on this `network`."""
    if not router.segments:
        raise TrajsimError("The `router` must be a trip model; train one on the same network.")
    network.require_same(router.network.fingerprint, "The router")
    return router.segments[0]


def _routed(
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
    extras = {_BENDS: _as_column(np.concatenate([each[1] for each in shards]))}
    if router is None:
        exit_s = view.free_flow_exits(*paths)
    else:
        exit_s = router.travel_times.draw(view, paths, periods, rng.random(len(periods)), rng)
    return Trips(view, pa.nulls(len(depart_ms), pa.string()), depart_ms, *paths, exit_s, extras=extras)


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
