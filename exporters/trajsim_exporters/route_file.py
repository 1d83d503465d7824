"""The elements of a SUMO route file."""

from collections.abc import Iterator
from xml.sax.saxutils import quoteattr

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import Trips, fleet_mix
from trajsim_exporters import sumo_text
from trajsim_exporters.plans import PERSON_COLUMN
from trajsim_exporters.sumo_text import attribute_text
from trajsim_exporters.text import decimals, joined, listed


def types_of(trips: Trips) -> pa.StringArray:
    """Give the SUMO type of each of some `trips`."""
    classes, which = np.unique(trips.vclasses.astype(str), return_inverse=True)
    types = pa.array([fleet_mix.type_id(vclass) for vclass in classes], pa.string()).take(which)
    if fleet_mix.TYPE_COLUMN in trips.extras:
        types = pc.coalesce(trips.extras[fleet_mix.TYPE_COLUMN], types)
    if fleet_mix.REROUTING_COLUMN in trips.extras:
        types = joined(types, pc.if_else(trips.extras[fleet_mix.REROUTING_COLUMN], sumo_text.REROUTING_SUFFIX, ""))
    return types


def parameters(given: dict[str, str]) -> str:
    """Write some `given` parameters."""
    return "".join(f'        <param key="{key}" value="{value}"/>\n' for key, value in given.items())


class RouteWriter:
    """Spells trips, whose times count from `zero_ms` and whose ids get a `prefix`. Types carry their `provenance`."""

    def __init__(self, edge_ids: pa.StringArray, zero_ms: int, prefix: str, provenance: str) -> None:
        self.edge_ids = attribute_text(edge_ids)
        self.zero_ms = zero_ms
        self.prefix = prefix
        self.provenance = provenance
        self.declared = set[str]()

    def new_types(self, trips: Trips) -> Iterator[str]:
        """Yield the types that some `trips` need, and that have not been declared."""
        used = {
            *types_of(trips).unique().to_pylist(),
            *[fleet_mix.type_id("pedestrian")] * (PERSON_COLUMN in trips.extras),
        }
        bases = {fleet_mix.type_id(vclass): f'vClass="{vclass}"' for vclass in sorted({*trips.vclasses, "pedestrian"})}
        types = {name: (base, sumo_text.NO_REROUTING) for name, base in bases.items()}
        theirs = (
            trips.extras[fleet_mix.TYPE_COLUMN].drop_null().unique().to_pylist()
            if fleet_mix.TYPE_COLUMN in trips.extras
            else []
        )
        bases |= {name: f"refId={quoteattr(name)}" for name in theirs}
        types |= {name + sumo_text.REROUTING_SUFFIX: (base, sumo_text.REROUTING) for name, base in bases.items()}
        for name, (base, own) in types.items():
            if name in used - self.declared:
                self.declared.add(name)
                lines = parameters(own | {"trajsim.origin": self.provenance})
                yield f"    <vType id={quoteattr(name)} {base}>\n{lines}    </vType>\n"

    def _ids(self, names: pa.StringArray) -> pa.StringArray:
        return joined(self.prefix, sumo_text.vehicle_ids(names))

    def _depart_s(self, trips: Trips) -> pa.StringArray:
        return decimals((trips.depart_ms - self.zero_ms) / 1000, 3)

    def elements(self, trips: Trips, *, are_triggered: bool = False) -> pa.StringArray:
        """Give a vehicle or a person for each of some `trips`. Vehicles that `are_triggered` wait for their driver."""
        ids = self._ids(trips.trip_id)
        original = joined(
            f'        <param key="{sumo_text.ORIGINAL_ID}" value="', attribute_text(trips.trip_id), '"/>\n'
        )
        types = types_of(trips)
        depart = "triggered" if are_triggered else self._depart_s(trips)
        attributes = joined('id="', ids, '" type="', attribute_text(types), '" depart="', depart)
        if fleet_mix.SPEED_COLUMN in trips.extras:
            attributes = joined(
                attributes, '" speedFactor="', decimals(np.array(trips.extras[fleet_mix.SPEED_COLUMN]), 2)
            )
        edges = listed(self.edge_ids.take(trips.edges), trips.offsets, " ")
        note = pc.if_else(pc.equal(ids, trips.trip_id), "", original)
        how = f'" departLane="{sumo_text.DEPART_LANE}" departSpeed="{sumo_text.DEPART_SPEED}">\n'
        lines = joined(
            "    <vehicle ", attributes, how, '        <route edges="', edges, '"/>\n', note, "    </vehicle>\n"
        )
        if "pedestrian" not in trips.vclasses:
            return lines
        start, stop = (decimals(position, 2) for position in sumo_text.walk_positions(trips))
        walk = joined('">\n        <walk edges="', edges, '" arrivalPos="', stop, '"/>\n', note, "    </person>\n")
        person = "" if are_triggered else joined("    <person ", attributes, '" departPos="', start, walk)
        return pc.if_else(trips.vclasses == "pedestrian", person, lines)

    def people(self, trips: Trips) -> tuple[pa.StringArray, Trips]:
        """Give each plan of some `trips`, which are in order of departure, after its vehicles.

        Then each one's first trip.
        """
        person = np.array(pc.dictionary_encode(trips.extras[PERSON_COLUMN]).indices)
        trips = trips[np.argsort(person, kind="stable")]
        offsets = np.append(0, np.cumsum(np.bincount(person)))
        start, stop = (decimals(position, 2) for position in sumo_text.walk_positions(trips))
        origin, destination = (self.edge_ids.take(each) for each in (trips.first_edge, trips.last_edge))
        edges = listed(self.edge_ids.take(trips.edges), trips.offsets, " ")
        walk = joined('        <walk edges="', edges, '" arrivalPos="', stop, '"/>\n')
        ride = joined(
            '        <ride from="', origin, '" to="', destination, '" lines="', self._ids(trips.trip_id), '"/>\n'
        )
        opening = joined(
            '    <person id="',
            self._ids(trips.extras[PERSON_COLUMN]),
            f'" type="{fleet_mix.type_id("pedestrian")}" depart="',
            self._depart_s(trips),
            '" departPos="',
            start,
            '">\n',
        )
        stay = joined('        <stop edge="', origin, '" until="', self._depart_s(trips), '"/>\n')
        is_first = np.isin(np.arange(len(trips)), offsets)
        stages = joined(pc.if_else(is_first, opening, stay), pc.if_else(trips.vclasses == "pedestrian", walk, ride))
        vehicles = listed(self.elements(trips, are_triggered=True), offsets, "")
        return joined(vehicles, listed(stages, offsets, ""), "    </person>\n"), trips[is_first]
