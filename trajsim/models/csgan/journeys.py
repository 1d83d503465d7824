"""Days to trips: each move between stays becomes a timed route, on foot, by bicycle or by car."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Balance, Floats, PathLike, Report, TrajsimError, nonzero
from trajsim.data import DRIVE, MODES, PUBLIC, Days, Moves, Trips, made_from, moves_of
from trajsim.models.contract import Model, opened
from trajsim.models.csgan.day_routes import driver_of, routed_trips, without_bends
from trajsim.models.csgan.mode_networks import ModeNetworks
from trajsim.models.csgan.modes import modes_of
from trajsim.models.options import SeedOptions
from trajsim.network import RoadNetwork

NO_LANES = "driven_for_lack_of_lanes"  # in the report: the walks and rides that the network turns into drives
_SHORTEST_STAY_MS = 60_000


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
    return without_bends(trips_with_bends(days, network, opened(router), speed_kmh, seed, scheduler))


def trips_with_bends(
    days: Days, network: RoadNetwork, router: Model | None, speed_kmh: Floats | None, seed: int, scheduler: str | None
) -> Trips:
    """Do the work of `trips_of_days`, and keep the column `BENDS`."""
    driver = driver_of(router, network) if router else None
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
    has_no_lanes = ~np.isin(mode, [MODES.index(each) for each in mode_networks.views])
    mode[has_no_lanes] = MODES.index(DRIVE)
    depart_slot = moves.start + 1 + rng.random(len(mode)) / 2
    depart_ms = days.start_ms[moves.day] + (depart_slot * days.frame.slot_ms).astype(int)
    groups = [np.flatnonzero(mode == MODES.index(each)) for each in mode_networks.views]
    cells = moves.passed_cells(days)
    tables = []
    for (each, view), rows in zip(mode_networks.views.items(), groups, strict=True):
        chooser = driver if each == DRIVE else None
        tables.append(
            routed_trips(view, days.frame.grid, od[:, rows], cells[rows], depart_ms[rows], chooser, seed, scheduler)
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
    figures = {"people": len(days), "modes": modes, NO_LANES: int(has_no_lanes.sum())}
    return replace(trips, report=Report(figures | {"left_out": balance.left_out}, trips=balance))
