"""Days to trips: each move between stays becomes a timed route, on foot, by bicycle or by car."""

from collections.abc import Callable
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
    Days,
    DaysOff,
    Moves,
    Trips,
    least_safe,
    made_from,
    moves_of,
)
from trajsim.models.contract import Model, opened
from trajsim.models.csgan.modes import modes_of
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.options import SeedOptions
from trajsim.models.route_choice import RouteChoice, lane_by_lane
from trajsim.models.segments import Segment
from trajsim.network import RoadNetwork
from trajsim.routing import Paths, fastest_path_cch, least_paths

_SNAP_CELLS = 1.5
_SHORTEST_STAY_MS = 60_000
_ROUTED_AT_ONCE = 16_384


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
    """Turn each move between two stays into a timed route. One person's trips join up, and never overlap.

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
    router = opened(router)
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
    tables = [
        _routed(view, od[:, rows], depart_ms[rows], driver if each == DRIVE else None, seed, scheduler)
        for (each, view), rows in zip(mode_networks.views.items(), groups, strict=True)
    ]
    trips = Trips.concat(tables)[np.argsort(np.concatenate(groups))]

    # A person's later trips wait until the one before has arrived.
    number = np.arange(len(mode)) - np.searchsorted(moves.day, moves.day)
    for later in range(1, number.max(initial=0) + 1):
        rows = np.flatnonzero(number == later)
        arrival = depart_ms[rows - 1] + np.ceil(1000 * trips.duration_s[rows - 1]).astype(int)
        depart_ms[rows] = np.maximum(depart_ms[rows], arrival + _SHORTEST_STAY_MS)

    person = days.day_id.take(moves.day)
    ids = pc.binary_join_element_wise(person, pa.array(number).cast(pa.string()), ".")
    extras = {"person_id": person, "mode": pa.array(MODES).take(mode)}
    provenance = made_from(days.provenance, router.provenance if router else PUBLIC)
    trips = replace(trips, trip_id=ids, depart_ms=depart_ms, provenance=provenance, extras=extras).sorted()
    left_out = {"to or from a place off the network": off_map, "between two stays on one road": int((~apart).sum())}
    modes = dict(zip(MODES, np.bincount(mode, minlength=len(MODES)).tolist(), strict=True))
    balance = Balance(all_moves, len(trips), nonzero(left_out))
    report = Report({"people": len(days), "modes": modes, "left_out": balance.left_out}, trips=balance)
    return replace(trips, report=report)


def driven_by(router: Model, trips: Trips, seed: int, scheduler: str | None) -> Trips:
    """Give `trips` in which those who drive take the routes and times of a `router`, by a `seed` and a `scheduler`."""
    driver = _driver_of(router, trips.network)
    drives = np.array(pc.equal(trips.extras["mode"], DRIVE))
    cars = trips[drives]
    routed = _routed(
        driver.network, np.stack([cars.first_edge, cars.last_edge]), cars.depart_ms, driver, seed, scheduler
    )
    provenance = least_safe(trips.provenance, router.provenance)
    cars = replace(cars, edges=routed.edges, offsets=routed.offsets, exit_s=routed.exit_s, provenance=provenance)
    return Trips.concat([cars, trips[~drives]])


def _driver_of(router: Model, network: RoadNetwork) -> Segment:
    """Give the main segment of a `router`, which must be on this `network`."""
    if not router.segments:
        raise TrajsimError("The `router` must be a trip model; train one on the same network.")
    network.require_same(router.network.fingerprint, "The router")
    return router.segments[0]


def _routed(
    view: RoadNetwork, od: Ints, depart_ms: Ints, router: Segment | None, seed: int, scheduler: str | None
) -> Trips:
    """Trips without ids between the roads `od`, which is (2, trips)."""
    if router is not None and router.network.vclass != view.vclass:
        raise TrajsimError(f"The router drives as {router.network.vclass}, not {view.vclass}; train the two alike.")
    rng = np.random.default_rng([seed, 2])
    periods = (router.departures.days_off if router else DaysOff()).periods(depart_ms, view.timezone)
    keys = rng.integers(2**63, size=len(periods))
    with worker_pool(partial(_route_job, view, router.route_choice if router else None), scheduler) as run:
        paths = Paths.concat(by_rows(run, od[0], od[1], periods, keys, size=_ROUTED_AT_ONCE))
    if router is None:
        exit_s = view.free_flow_exits(*paths)
    else:
        exit_s = router.travel_times.draw(view, paths, periods, rng.random(len(periods)), rng)
    return Trips(view, pa.nulls(len(depart_ms), pa.string()), depart_ms, *paths, exit_s)


def _route_job(view: RoadNetwork, route_choice: RouteChoice | None) -> Callable[[tuple[Ints, ...]], Paths]:
    """For `worker_pool`: from origins, destinations, periods and keys to paths."""
    if route_choice is None and not view.impossible_runs:
        cch = fastest_path_cch(view)
        return lambda shard: least_paths(cch, shard[0], shard[1])
    chooser = route_choice or LogitRouteChoice(view, scale_s=0)

    def route(shard: tuple[Ints, ...]) -> Paths:
        origins, destinations, periods, keys = shard
        paths = lane_by_lane(chooser, origins, destinations, periods, keys)
        lost = np.flatnonzero(paths.sizes == 0)  # a person's trips must join up, so these keep the forbidden change
        return paths.with_rows(lost, chooser.routes(origins[lost], destinations[lost], periods[lost], keys[lost]))

    return route
