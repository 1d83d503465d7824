"""Trips as a model learns them: in legs that each head for their own end, and without parked time."""

import threading
from dataclasses import replace
from functools import cache

import numpy as np

from trajsim._support import Floats, Ints, row_cumsums, row_of, row_sums, worker_pool
from trajsim.data.trip_ids import distinct_ids
from trajsim.data.trips import Trips, in_batches
from trajsim.routing import DETOURS, Legs, fastest_path_cch, least_costs, split_into_legs

_PARKED_S = 300.0  # on one road, beyond the slowest driving
_SLOWEST = 5.0  # times the free-flow time


def without_parking(trips: Trips) -> Trips:
    """Give `trips` in which a road where the vehicle was parked takes as long as the trip's pace elsewhere says."""
    free_flow_s = trips.network.free_flow_s.astype(np.float32)[trips.edges]
    spent_s = trips.exit_s - trips.enter_s
    parked = spent_s > _PARKED_S + _SLOWEST * free_flow_s
    if not parked.any():
        return trips
    moving_s, moving_free_flow_s = (row_sums(each * ~parked, trips.offsets) for each in (spent_s, free_flow_s))
    pace = (moving_s + 1) / (moving_free_flow_s + 1)
    spent_s[parked] = free_flow_s[parked] * pace[row_of(trips.offsets)[parked]]
    return replace(trips, exit_s=row_cumsums(spent_s, trips.offsets).astype(np.float32))


def as_legs(trips: Trips, legs: Legs) -> Trips:
    """Make a trip of each of the `legs` of some `trips`. It has the id and the extras of its whole trip."""
    return replace(
        trips,
        trip_id=trips.trip_id.take(legs.route),
        depart_ms=trips.depart_ms[legs.route] + np.rint(1000 * legs.start_s).astype(np.int64),
        edges=legs.paths.nodes,
        offsets=legs.paths.offsets,
        exit_s=legs.exit_s,
        extras={name: column.take(legs.route) for name, column in trips.extras.items()},
    )


def in_legs(trips: Trips, detour: float = DETOURS[0]) -> Trips:
    """Split those of `trips`, all of one class, that turn back by more than a `detour`, and leave parked time out."""
    network = trips.network
    cch = cache(lambda: fastest_path_cch(network))
    lock = threading.Lock()

    def costs(origins: Ints, destinations: Ints) -> Floats:
        if not len(origins):
            return np.empty(0)
        with lock:  # one thread builds the hierarchy, and only if a route needs it
            built = cch()
        return least_costs(built, origins, destinations)

    def legs_of(batch: Trips) -> Trips:
        return without_parking(as_legs(batch, split_into_legs(network, costs, batch.paths, batch.exit_s, detour)))

    with worker_pool(lambda: legs_of) as run:
        whole = Trips.concat([legs for _, legs in run((None, batch) for batch in in_batches([trips]))])
    return replace(whole, trip_id=distinct_ids(whole.trip_id))
