"""The elements of a SUMO route file."""

from collections.abc import Iterator
from xml.sax.saxutils import quoteattr

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import Bools, Trips, fleet_mix, tours
from trajsim_exporters import sumo_text
from trajsim_exporters.plans import PERSON_COLUMN
from trajsim_exporters.sumo_text import DrivenType, attribute_text, driven_type
from trajsim_exporters.text import decimals, joined, listed

_ANY_SPEED = 99  # m/s


def parameters(given: dict[str, str]) -> str:
    """Write some `given` parameters."""
    return "".join(f'        <param key="{key}" value="{value}"/>\n' for key, value in given.items())


def _stop(stop: sumo_text.Stop) -> str:
    if stop.is_away:  # a waypoint, on any lane and at any speed
        place = f"edge={quoteattr(stop.lane.rpartition('_')[0])}"
        what = f'speed="{_ANY_SPEED}" jump="{stop.seconds}"'
    else:
        place = f"lane={quoteattr(stop.lane)}"
        what = f'duration="{stop.seconds}" parking="true"'
    return f'        <stop {place} endPos="{stop.position_m}" friendlyPos="true" {what}/>\n'


def _stops(stops: tuple[sumo_text.Stop, ...]) -> str:
    """SUMO's router drops legs after a jump, or quits. A vehicle's own parameter outranks its type and the scenario."""
    jumps = any(each.is_away for each in stops)
    return "".join(map(_stop, stops)) + parameters(sumo_text.NO_REROUTING) * jumps


class RouteWriter:
    """Spells trips, whose times count from `zero_ms` and whose ids get a `prefix`.

    Their types are those of a `mix`, and carry their `provenance`.
    """

    def __init__(
        self, edge_ids: pa.StringArray, zero_ms: int, prefix: str, provenance: str, mix: fleet_mix.FleetMix
    ) -> None:
        self.mix = mix
        self.edge_ids = attribute_text(edge_ids)
        self.zero_ms = zero_ms
        self.prefix = prefix
        self.provenance = provenance
        self.declared = set[str]()

    def _types(self, trips: Trips) -> tuple[list[DrivenType], pa.StringArray]:
        """Give the types that some `trips` have, and then the name of each trip's, as an attribute's text."""
        names = fleet_mix.TYPE_COLUMN, fleet_mix.REROUTING_COLUMN
        columns = [pa.array(trips.vclasses, pa.string())]
        columns += [trips.extras.get(name, pa.nulls(len(trips))) for name in names]
        key = np.zeros(len(trips), np.int64)
        for column in columns:
            values = pc.unique(column)
            key = key * len(values) + np.array(pc.index_in(column, values))
        _, first, which = np.unique(key, return_index=True, return_inverse=True)
        types = [driven_type(self.mix, *(column[row].as_py() for column in columns)) for row in first]
        return types, attribute_text(pa.array([each.name for each in types], pa.string())).take(which)

    def _walkers(self, trips: Trips) -> list[DrivenType]:
        """Give the type of the person whose plan each of some `trips` is of, if there is one."""
        people = trips.extras[PERSON_COLUMN].drop_null().to_pylist() if PERSON_COLUMN in trips.extras else []
        theirs = list(map(self.mix.type_of_walker, people))
        types = {own: driven_type(self.mix, "pedestrian", own, None) for own in set(theirs)}
        return [types[own] for own in theirs]

    def new_types(self, trips: Trips) -> Iterator[str]:
        """Yield the types that some `trips` need, and that have not been declared.

        SUMO multiplies a type's scale by the scenario's. Ours have the inverse, so that each trip is driven once.
        """
        used = {each.name: each for each in [*self._types(trips)[0], *self._walkers(trips)]}
        for name, each in sorted(used.items()):
            if name != each.like and name not in self.declared:
                self.declared.add(name)
                like = f" refId={quoteattr(each.like)}" if each.like else ""
                scale = f' scale="{1 / self.mix.scale!r}"' if like or self.mix.scale != 1 else ""
                lines = parameters(each.parameters | {"trajsim.origin": self.provenance})
                more = scale + "".join(f" {key}={quoteattr(value)}" for key, value in each.attributes)
                yield f'    <vType id={quoteattr(name)}{like} vClass="{each.vclass}"{more}>\n{lines}    </vType>\n'

    def may_reroute(self, trips: Trips) -> Bools:
        """Tell which of some `trips` have a type that does not refuse SUMO's rerouting device."""
        types, names = self._types(trips)
        open_to_it = [each.name for each in types if not sumo_text.NO_REROUTING.items() <= each.parameters.items()]
        return np.array(pc.is_in(names, attribute_text(pa.array(open_to_it, pa.string()))))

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
        types = self._types(trips)[1]
        depart = "triggered" if are_triggered else self._depart_s(trips)
        attributes = joined('id="', ids, '" type="', types, '" depart="', depart)
        if fleet_mix.SPEED_COLUMN in trips.extras:
            attributes = joined(
                attributes, '" speedFactor="', decimals(np.array(trips.extras[fleet_mix.SPEED_COLUMN]), 2)
            )
        edges = listed(self.edge_ids.take(trips.edges), trips.offsets, " ")
        note = pc.if_else(pc.equal(ids, trips.trip_id), "", original)
        if tours.STOP_PLACES in trips.extras:
            note = joined(pa.array(map(_stops, sumo_text.stops_of(trips))), note)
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
            '" type="',
            attribute_text(pa.array([each.name for each in self._walkers(trips)], pa.string())),
            '" depart="',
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
