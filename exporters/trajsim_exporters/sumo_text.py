"""How trips are spelled for SUMO, alike in files and live."""

from functools import cache
from typing import NamedTuple
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa

from trajsim import Floats, RoadNetwork, Trips, fleet_mix, sumo_ids, tours
from trajsim_exporters.text import escaped

DEPART_LANE = "best"  # SUMO's defaults differ by version and interface, and insert few cars on a busy road
DEPART_SPEED = "max"
ORIGINAL_ID = "trajsim.trip_id"  # the parameter that holds an id which had to be encoded
ID_PREFIX = "trajsim."  # in a scenario with route files, where a clash of ids would make SUMO quit

NO_REROUTING = {"has.rerouting.device": "false"}  # such a device would swap a learned route for the fastest
_REROUTING = {"has.rerouting.device": "true", "device.rerouting.period": "60"}
_NO_DISPATCH = {"has.taxi.device": "false"}  # with it, a taxi would wait for customers and never arrive
_ENTITIES = {'"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}


class DrivenType(NamedTuple):
    """The type that one of our vehicles has in SUMO."""

    name: str
    like: str | None  # the user's type that it copies, or is if the names are the same; None for a class's defaults
    vclass: str
    parameters: dict[str, str]
    attributes: tuple[tuple[str, str], ...] = ()  # of a type that the scenario lacks


def driven_type(mix: fleet_mix.FleetMix, vclass: str, own: str | None, reroutes: bool | None) -> DrivenType:
    """Give the type of a vehicle of a `mix`, by its `vclass`, the user's `own` type for it, and whether it `reroutes`.

    The user's type is copied where ours must differ from it: in its devices, or in that SUMO must not scale it.
    """
    ours = fleet_mix.type_id(vclass)
    if own in mix.adopted:  # under its own name, a default type would also be that of the scenario's vehicles
        (kind,) = mix.adopted[own]
        given = tuple((key, value) for key, value in kind.attributes if key not in ("id", "vClass"))
        name = f"{ours}_{own}" + "_rerouting" * bool(reroutes)
        return DrivenType(name, None, kind.vclass, _REROUTING if reroutes else NO_REROUTING, given)
    name = own or ours
    like = name if name != ours or name in mix.types else None
    parameters = {} if like else NO_REROUTING
    for each, default in mix.defaults.items():
        if default == fleet_mix.DEFAULT_TYPES.get(each) and any(own == member.name for member in mix.types[default]):
            name = fleet_mix.type_id(each) + ("" if own == default else f"_{own}")
            parameters = NO_REROUTING | (_NO_DISPATCH if each == "taxi" else {})
    if reroutes:
        name += "_rerouting"
        parameters = parameters | _REROUTING
    if name in mix.types:
        like = name
        parameters = {}
    kind = fleet_mix.kind_named(mix.types, like or "", vclass)
    if name == like and (mix.scale, kind.scale) != (1, 1):
        name += "_unscaled"
    return DrivenType(name, like, kind.vclass, parameters)


def opening(root: str, schema: str, remark: str) -> str:
    """Return the start of a SUMO file.

    Args:
        root: The root element.
        schema: The name of its schema. SUMO validates a file only if it names one.
        remark: A comment for the top of the file.

    Returns:
        The text up to the root's opening tag, included.
    """
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<!-- {remark} -->\n'
        f'<{root} xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        f'xsi:noNamespaceSchemaLocation="http://sumo.dlr.de/xsd/{schema}.xsd">\n'
    )


class Stop(NamedTuple):
    """Where a vehicle parks on its tour, or leaves the map for a while."""

    place: int  # in its route
    lane: str
    position_m: float
    seconds: float
    is_away: bool  # if so, it comes back on the next road of its route


def stops_of(vehicles: Trips) -> list[tuple[Stop, ...]]:
    """Give the stops of each of some `vehicles`. Each parks half way along its road, by the kerb.

    One that leaves the map does so where its last road begins, as SUMO would brake for the end of that road.
    """
    if tours.STOP_PLACES not in vehicles.extras:
        return [()] * len(vehicles)
    view = cache(vehicles.network.view)
    middle_m = _middles_m(vehicles.network).tolist()
    names = tours.STOP_PLACES, tours.STOP_SECONDS, tours.STOP_IS_AWAY
    columns = ([own or () for own in vehicles.extras[name].to_pylist()] for name in names)

    def stops(network: RoadNetwork, start: int, own: list[tuple[int, float, bool]]) -> tuple[Stop, ...]:
        later: list[Stop] = []
        for place, seconds, is_away in reversed(own):
            road = int(vehicles.edges[start + place])
            lane = network.lane_ids(road)[0]
            position_m = min(middle_m[road], 1.0) if is_away and place else middle_m[road]
            if later and later[-1].lane == lane:  # or SUMO would make both stops as it first passes that road
                position_m = max(position_m, later[-1].position_m + 0.1)
            later.append(Stop(place, lane, round(position_m, 2), seconds, is_away))
        return tuple(reversed(later))

    return [
        stops(view(vclass), start, list(zip(*own, strict=True)))
        for vclass, start, *own in zip(vehicles.vclasses, vehicles.offsets[:-1], *columns, strict=True)
    ]


def _middles_m(network: RoadNetwork) -> Floats:
    """Give the position half way along each road of a `network`, by the length of its lanes in SUMO."""
    return np.asarray(network.tables.lane_length[network.tables.lane_offsets[:-1]].astype(float) / 2)


def walk_positions(trips: Trips) -> tuple[Floats, Floats]:
    """Return where on its first and last road each of the `trips` begins and ends as a walk: half way."""
    middle = _middles_m(trips.network)
    return middle[trips.first_edge].round(2), middle[trips.last_edge].round(2)


def vehicle_ids(trip_ids: pa.StringArray) -> pa.StringArray:
    """Percent-encode the characters that SUMO forbids in `trip_ids`. Different ids stay different."""
    return escaped(trip_ids, sumo_ids.FORBIDDEN, sumo_ids.legal_vehicle_id)


def attribute_text(texts: pa.StringArray) -> pa.StringArray:
    """Make `texts` safe between the double quotes of an XML attribute."""
    unsafe = '[\\x00-\\x1f<>&"\ufffe\uffff]'
    return escaped(texts, unsafe, lambda text: escape(sumo_ids.xml_text(text), _ENTITIES))
