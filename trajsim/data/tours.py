"""Tours: the legs that one vehicle drives in turn, and parks between."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Ints, offsets_of, row_of
from trajsim.data.trips import Trips

PARKED = "parked_s"  # the column that marks the legs of tours: the seconds until its vehicle's next, if there is one
STOP_PLACES, STOP_SECONDS = "stop_at", "stop_s"  # the columns of whole vehicles: where in the route, and how long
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

    Where a leg is missing, as one that a closure has cut off, another vehicle drives the rest under that leg's id.
    """
    if not (are_tours(trips) and len(trips)):
        return trips
    order, starts = in_turn(np.array(pc.dictionary_encode(vehicle_names(trips)).indices), trips.depart_ms)
    legs = trips[order]
    is_first = np.isin(np.arange(len(legs)), starts)
    goes_on = ~is_first & (legs.first_edge == np.roll(legs.last_edge, 1)) & (legs.sizes > 1)
    first = np.flatnonzero(~goes_on)
    vehicle = np.cumsum(~goes_on) - 1
    later_s = (legs.depart_ms - legs.depart_ms[first][vehicle]) / 1000
    is_kept = np.ones(len(legs.edges), np.bool_)
    is_kept[legs.offsets[1:-1][goes_on[1:]] - 1] = False  # two legs share the road of the stop between them
    begins = offsets_of(is_kept)[legs.offsets]
    stop_offsets = pa.array(offsets_of(goes_on)[np.append(first, len(legs))].astype(np.int32))
    stops = {
        STOP_PLACES: begins[:-1] - begins[first][vehicle],
        STOP_SECONDS: np.maximum(later_s - np.roll(later_s + legs.duration_s, 1), _SHORTEST_STOP_S).round(1),
    }
    extras = {name: column.take(first) for name, column in legs.extras.items() if name != PARKED}
    return replace(
        legs,
        trip_id=pc.if_else(is_first, vehicle_names(legs), legs.trip_id).take(first),
        depart_ms=legs.depart_ms[first],
        edges=legs.edges[is_kept],
        offsets=begins[np.append(first, len(legs))],
        exit_s=(legs.exit_s + later_s[row_of(legs.offsets)])[is_kept].astype(np.float32),
        extras=extras | {name: pa.ListArray.from_arrays(stop_offsets, each[goes_on]) for name, each in stops.items()},
    )
