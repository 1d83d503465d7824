"""Tours: the legs that one vehicle drives in turn, and parks between."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Ints, offsets_of, row_of
from trajsim.data.trips import Trips

PARKED = "parked_s"  # the column that marks the legs of tours: the seconds until its vehicle's next, if there is one
STOP_PLACES, STOP_SECONDS = "stop_at", "stop_s"  # the columns of whole vehicles: where in the route, and how long
STOP_IS_AWAY = "stop_is_away"  # and whether it is off the map, so that the route goes on from somewhere else
_SHORTEST_STOP_S = 1.0


def are_tours(trips: Trips) -> bool:
    """Tell whether some `trips` are the legs of tours, whose vehicles are in `person_id`."""
    return {PARKED, "person_id"} <= trips.extras.keys()


def vehicle_names(trips: Trips) -> pa.StringArray:
    """Name the vehicle of each of some `trips`: that of its tour, or else one of its own."""
    return pc.coalesce(trips.extras["person_id"], trips.trip_id) if are_tours(trips) else trips.trip_id


def in_turn(vehicle: Ints, depart_ms: Ints) -> tuple[Ints, Ints]:
    """Sort some legs by their `vehicle` and their `depart_ms`. Give that order, and where each vehicle's begin."""
    order = np.lexsort((depart_ms, vehicle))
    return order, np.flatnonzero(np.diff(vehicle[order], prepend=-1, append=-1))


def as_vehicles(trips: Trips) -> Trips:
    """Join the legs of each tour among some `trips` into one route with its stops. Other trips stay as they are.

    Where a leg sets out elsewhere than the last one ended, the vehicle is away from the map between the two.
    A later leg that keeps to one road is part of the stop before it.
    """
    if not (are_tours(trips) and len(trips)):
        return trips
    vehicle = np.array(pc.dictionary_encode(vehicle_names(trips)).indices)
    order, starts = in_turn(vehicle, trips.depart_ms)
    order = order[(trips.sizes[order] > 1) | np.isin(np.arange(len(order)), starts)]
    legs = trips[order]
    vehicle = vehicle[order]
    is_later = np.diff(vehicle, prepend=-1) == 0
    first = np.flatnonzero(~is_later)
    goes_on = is_later & (legs.first_edge == np.roll(legs.last_edge, 1))
    later_s = (legs.depart_ms - legs.depart_ms[first][vehicle]) / 1000
    is_kept = np.ones(len(legs.edges), np.bool_)
    is_kept[legs.offsets[1:-1][goes_on[1:]] - 1] = False  # two legs share the road of the stop between them
    begins = offsets_of(is_kept)[legs.offsets]
    stop_offsets = pa.array(offsets_of(is_later)[np.append(first, len(legs))].astype(np.int32))
    stops = {
        STOP_PLACES: begins[:-1] - begins[first][vehicle] - ~goes_on,
        STOP_SECONDS: np.maximum(later_s - np.roll(later_s + legs.duration_s, 1), _SHORTEST_STOP_S).round(1),
        STOP_IS_AWAY: ~goes_on,
    }
    extras = {name: column.take(first) for name, column in legs.extras.items() if name != PARKED}
    return replace(
        legs,
        trip_id=vehicle_names(legs).take(first),
        depart_ms=legs.depart_ms[first],
        edges=legs.edges[is_kept],
        offsets=begins[np.append(first, len(legs))],
        exit_s=(legs.exit_s + later_s[row_of(legs.offsets)])[is_kept].astype(np.float32),
        extras=extras | {name: pa.ListArray.from_arrays(stop_offsets, each[is_later]) for name, each in stops.items()},
    )
