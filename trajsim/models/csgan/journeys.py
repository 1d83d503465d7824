"""Days to trips: each move between stays becomes a timed route, on foot, by bicycle or by car."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import clock
from trajsim.arrays import Bools, Floats, Ints
from trajsim.days import Days
from trajsim.errors import TrajsimError
from trajsim.models.contract import Model
from trajsim.models.devices import drawing_device
from trajsim.models.tstrajgen.model import TSTrajGen
from trajsim.models.tstrajgen.routes import RouteChoice
from trajsim.modes import BIKE, DRIVE, MODE_CLASSES, MODES, WALK, class_of_label
from trajsim.network import RoadNetwork
from trajsim.network.dissection import priced_by_time
from trajsim.network.paths import Paths
from trajsim.network.routing import least_paths
from trajsim.ragged import offsets_of
from trajsim.trips import Trips
from trajsim.workers import by_rows, workers

# Without labels: the longest move that a modality of up to some km/h makes on foot, and by bicycle.
_REACH_M = {4.0: (2000, 4000), 10.0: (1000, 6000), np.inf: (600, 0)}
_DIRECTNESS = 0.7  # a move that has come less far than this share of its way has turned round, and ends
_SNAP_CELLS = 1.5
_SHORTEST_STAY_MS = 60_000
_ROUTED_AT_ONCE = 16_384


class Moves(NamedTuple):
    """In order of day and time."""

    day: Ints
    start: Ints  # the last slot of the stay before it
    stop: Ints  # the first slot of the stay after it


def moves_of(days: Days, on_map: Bools) -> Moves:
    """A stay is a day's first or last cell, one that is held for two slots, or one where the way turns round.

    A stay off the map is none, so the person goes from the stay before it straight to the one after.
    """
    xy, (count, slots) = days.xy, days.cells.shape
    stay = np.ones((count, slots), np.bool_)
    origin, way = xy[:, 0].copy(), np.zeros(count)
    for slot in range(1, slots - 1):
        way += days.step_m[:, slot - 1]
        turning = np.linalg.norm(xy[:, slot + 1] - origin, axis=1) < _DIRECTNESS * (way + days.step_m[:, slot])
        stay[:, slot] = here = turning | (days.step_m[:, slot - 1 : slot + 1] == 0).any(axis=1)
        origin[here], way[here] = xy[here, slot], 0
    day, when = np.nonzero(stay & on_map)
    moved = np.flatnonzero((np.diff(day) == 0) & (np.diff(days.cells[day, when]) != 0))
    return Moves(day[moved], when[moved], when[moved + 1])


@dataclass(frozen=True)
class Streets:
    """The modes that a network offers, and the roads on which stays are placed."""

    network: RoadNetwork
    views: dict[str, RoadNetwork]
    anchors: Ints  # open to every mode offered, and each within reach of all the others

    @classmethod
    def of(cls, network: RoadNetwork) -> "Streets":
        """A network in which no lane is set aside for walking or cycling is for cars alone."""
        views, usable = {DRIVE: network}, network.main_part
        if network.has_lanes_only_for(MODE_CLASSES[WALK]) or network.has_lanes_only_for(MODE_CLASSES[BIKE]):
            for mode in (WALK, BIKE):
                view = network.view(MODE_CLASSES[mode]) if network.permits(MODE_CLASSES[mode]) else None
                if view is not None and (usable & view.main_part).sum() >= network.main_part.sum() / 5:
                    views[mode], usable = view, usable & view.main_part
        return cls(network, views, np.flatnonzero(usable))

    def roads_for(self, days: Days, seed: int) -> Ints:
        """(days, slots): a road in or near each cell, the same whenever that person is there; -1 off the map."""
        from scipy.spatial import KDTree

        grid = days.frame.grid
        xy = grid.to_xy(*self.network.to_lonlat(self.network.centre_xy[self.anchors]).T)
        cells, which = np.unique(days.cells, return_inverse=True)
        tree, centres = KDTree(xy), grid.centre_xy(cells)
        distance, nearest = tree.query(centres)
        inside = tree.query_ball_point(centres, grid.cell_m / 2, p=np.inf, return_sorted=True)
        choices = [found or [near] for found, near in zip(inside, nearest, strict=True)]
        sizes = np.array([len(each) for each in choices])
        rng = np.random.default_rng([seed, 0])
        luck = (rng.random(len(days))[:, None] * (1 + 1000 * rng.random(len(cells)))[which]) % 1
        roads = self.anchors[np.concatenate(choices)[offsets_of(sizes)[which] + (luck * sizes[which]).astype(int)]]
        return np.where(distance[which] <= _SNAP_CELLS * grid.cell_m, roads, -1)


def trips_of_days(
    days: Days,
    network: RoadNetwork,
    *,
    router: Model | None = None,
    speed_kmh: Floats | None = None,
    seed: int = 0,
    scheduler: str | None = None,
    device: str = "auto",
) -> Trips:
    """Each day's trips, in order of departure. They join up and never overlap.

    Driving follows `router` if there is one; everything else takes the fastest path at free flow. `speed_kmh` is
    that of each day's modality, and by default the day's own. `scheduler` and `device` are as in `Model.stream`.
    """
    if not (router is None or isinstance(router, TSTrajGen)):
        raise TrajsimError("The router must be a TS-TrajGen model; train one on the same network.")
    if router is not None:
        network.require_same(router.network.fingerprint, "The router")
    streets, rng = Streets.of(network.view(timezone=days.frame.timezone)), np.random.default_rng([seed, 1])
    roads = streets.roads_for(days, seed)
    if len(days) and (roads < 0).all():
        raise TrajsimError("None of the days' cells lies on the network; use a network of the same city.")
    moves = moves_of(days, roads >= 0)
    off_map = len(moves_of(days, np.ones(roads.shape, np.bool_)).day) - len(moves.day)
    ends = roads[moves.day, np.stack([moves.start, moves.stop])]
    apart = ends[0] != ends[1]
    moves, ends = Moves._make(column[apart] for column in moves), ends[:, apart]
    mode = _modes(days, moves, days.speed_kmh if speed_kmh is None else speed_kmh, streets)
    planned = days.start_ms[moves.day] + ((moves.start + 1 + rng.random(len(mode)) / 2) * days.frame.slot_ms).astype(
        int
    )
    groups = [np.flatnonzero(mode == MODES.index(each)) for each in streets.views]
    tables = [
        _routed(view, ends[:, rows], planned[rows], router if each == DRIVE else None, seed, scheduler, device)
        for (each, view), rows in zip(streets.views.items(), groups, strict=True)
    ]
    trips = Trips.concat(tables)[np.argsort(np.concatenate(groups))]
    number = np.arange(len(mode)) - np.searchsorted(moves.day, moves.day)
    for later in range(1, number.max(initial=0) + 1):
        rows = np.flatnonzero(number == later)
        arrival = planned[rows - 1] + np.ceil(1000 * trips.duration_s[rows - 1]).astype(int)
        planned[rows] = np.maximum(planned[rows], arrival + _SHORTEST_STAY_MS)
    person = days.day_id.take(moves.day)
    ids = pc.binary_join_element_wise(person, pa.array(number).cast(pa.string()), ".")
    extras = {"person_id": person, "mode": pa.array(MODES).take(mode)}
    origin = "like-real" if days.origin == "real" else days.origin
    trips = replace(trips, trip_id=ids, depart_ms=planned, origin=origin, extras=extras).sorted()
    left_out = {"to or from a place off the network": off_map, "between two stays on one road": int((~apart).sum())}
    modes = dict(zip(MODES, np.bincount(mode, minlength=len(MODES)).tolist(), strict=True))
    return replace(
        trips, report={"people": len(days), "modes": modes, "left_out": {k: v for k, v in left_out.items() if v}}
    )


def _modes(days: Days, moves: Moves, speed_kmh: Floats, streets: Streets) -> Ints:
    """By the commonest label of the move's slots, if any has one; else by its length and the modality's speed."""
    xy = days.frame.grid.centre_xy(days.cells[moves.day, np.stack([moves.start, moves.stop])])
    metres = np.linalg.norm(xy[1] - xy[0], axis=1)
    on_foot, by_bicycle = np.array(list(_REACH_M.values()))[np.searchsorted(list(_REACH_M), speed_kmh[moves.day])].T
    mode = np.select(
        [metres <= on_foot, metres <= by_bicycle], [MODES.index(WALK), MODES.index(BIKE)], MODES.index(DRIVE)
    )
    if days.modes is not None:
        mode_of: dict[str | None, str] = {vclass: each for each, vclass in MODE_CLASSES.items()}
        meant = [name and mode_of.get(class_of_label(name), DRIVE) for name in days.mode_names]
        running = [
            np.cumsum(np.isin(days.modes, np.flatnonzero(np.array(meant) == each)), axis=1, dtype=np.int16)
            for each in MODES
        ]
        votes = np.stack([each[moves.day, moves.stop] - each[moves.day, moves.start] for each in running])
        mode = np.where(votes.any(axis=0), len(MODES) - 1 - votes[::-1].argmax(axis=0), mode)
    offered = [MODES.index(each) for each in streets.views]
    return np.where(np.isin(mode, offered), mode, MODES.index(DRIVE))


def _routed(
    view: RoadNetwork,
    ends: Ints,
    depart_ms: Ints,
    router: TSTrajGen | None,
    seed: int,
    scheduler: str | None,
    device: str,
) -> Trips:
    if router is not None and router.network.vclass != view.vclass:
        raise TrajsimError(f"The router drives as {router.network.vclass}, not {view.vclass}; train the two alike.")
    rng, period = np.random.default_rng([seed, 2]), clock.period_of(depart_ms, view.timezone)
    job = partial(
        _route_job, view, router.parts.routes if router else None, drawing_device(device, len(period), scheduler)
    )
    with workers(job, scheduler) as run:
        paths = Paths.concat(by_rows(run, ends.T, period, rng.integers(2**63, size=len(period)), size=_ROUTED_AT_ONCE))
    if router is None:
        exit_s = view.free_flow_exits(*paths)
    else:
        exit_s = router.travel_times.draw(view, paths, period, rng.random(len(period)), rng)
    return Trips(view, pa.nulls(len(depart_ms), pa.string()), depart_ms, *paths, exit_s)


def _route_job(view: RoadNetwork, routes: RouteChoice | None, device: str) -> Callable[[tuple[Ints, ...]], Paths]:
    """For `workers`: from pairs of ends, periods and keys to paths."""
    if routes is None:
        priced = priced_by_time(view)
        return lambda shard: least_paths(priced, *shard[0].T)
    paths_between = routes.finder("sample", np.zeros(len(view), np.bool_), device)
    return lambda shard: paths_between(shard[0].T, shard[1], shard[2])
