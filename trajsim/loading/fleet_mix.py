"""Which vehicle drives each trip: a mix of classes or of the user's types, alike in files and live."""

import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Array, Floats, Ints, TrajsimError
from trajsim.data import PARKED, TYPE_COLUMN as TYPE_COLUMN, Trips, vehicle_names
from trajsim.loading.options import VehicleOptions
from trajsim.loading.speed_factors import speed_factors
from trajsim.models.other_class import trips_for_class
from trajsim.network import VEHICLE_CLASSES
from trajsim.readers.routes.sumo_types import VehicleType, VehicleTypes

REROUTING_COLUMN = "reroutes"
SPEED_COLUMN = "speed_factor"
_IRRATIONALS = ((5**0.5 - 1) / 2, 2**0.5 - 1, 3**0.5 - 1, 7**0.5 - 2)
DEFAULT_TYPES = {  # SUMO's own, which a scenario may redefine
    "passenger": "DEFAULT_VEHTYPE",
    "bicycle": "DEFAULT_BIKETYPE",
    "taxi": "DEFAULT_TAXITYPE",
    "pedestrian": "DEFAULT_PEDTYPE",
}


def type_id(vclass: str) -> str:
    """Return the id of our vehicle type for the class `vclass`."""
    return f"trajsim_{vclass}"


def kind_named(types: Mapping[str, list[VehicleType]], name: str, vclass: str) -> VehicleType:
    """Give the type of this `name` among some `types`, or else SUMO's usual one for the class `vclass`."""
    return (types.get(name) or [VehicleType(name, vclass)])[0]


def parse_shares(text: str) -> dict[str, float]:
    """Read a `text` such as passenger=0.9,truck=0.1. A name alone has the share 1."""
    try:
        pairs = [part.split("=") if "=" in part else (part, "1") for part in text.split(",")]
        shares = {name.strip(): float(share) for name, share in pairs}
    except ValueError:
        shares = {}
    if len(shares) != text.count(",") + 1:
        raise TrajsimError(f"`fleet={text!r}` is no list of shares; write it as passenger=0.9,truck=0.1.")
    return shares


def source_types(trips: Trips, known: Mapping[str, list[VehicleType]]) -> dict[str, list[VehicleType]]:
    """Give the vehicle types that the route file of some `trips` defined, but for those whose names are `known`."""
    found = VehicleTypes()
    for given in trips.reading.vehicle_types:
        if given["id"] in found.types:
            raise TrajsimError(f"The trips' route files differ on the vehicle type {given['id']!r}; rename it in one.")
        if given["id"] not in known:
            found.start("vType", dict(given))
    return {name: [each] for name, each in found.types.items()}


class FleetMix:
    """Shares the trips of the main class among the fleet of some `options`, which may name the user's `types`.

    A trip's id decides its vehicle, so that it gets the same one whichever other trips there are.
    The `settings` are those of the user's scenario. Where that defines a class's default type, our vehicles have it.
    """

    def __init__(
        self, options: VehicleOptions, types: Mapping[str, list[VehicleType]], settings: Mapping[str, str]
    ) -> None:
        shares = parse_shares(options.fleet) if isinstance(options.fleet, str) else dict(options.fleet or {})
        if shares and not (all(share >= 0 for share in shares.values()) and 0 < sum(shares.values()) < np.inf):
            raise TrajsimError("The shares of `fleet` must be 0 or more, and not all 0; correct them.")
        self.members = [
            member._replace(share=member.share * share / sum(shares.values()))
            for name, share in shares.items()
            for member in types.get(name) or [VehicleType("", name, 1.0)]
        ]
        self.types = self._of_the_scenario = types
        self.adopted: dict[str, list[VehicleType]] = {}
        self.scale = float(settings.get("scale") or 1)
        self.defaults = {  # the user's type or distribution for each class that has one
            vclass: name
            for vclass in VEHICLE_CLASSES
            for name in (DEFAULT_TYPES.get(vclass, ""), type_id(vclass))
            if types.get(name)
        }
        self.fixes_speeds = bool(settings.get("route-files"))
        self.deviation = float(settings.get("default.speeddev") or -1)
        self.rerouting_share = options.rerouting_share
        self.tally = Counter[str]()
        self.vehicles = Counter[str]()

    def __call__(self, trips: Trips) -> Trips:
        """Give each of some `trips` its vehicle. One that may not drive its route gets another."""
        trips = self._without_unknown_types(trips)
        has_their_types = bool(self.defaults) or TYPE_COLUMN in trips.extras
        if not (self.members or self.rerouting_share or self.fixes_speeds or has_their_types) or not len(trips):
            return trips
        for_type, for_rerouting, for_speed, for_member = _chances(vehicle_names(trips).to_pylist())
        if self.members:
            member = np.where(trips.vclasses == trips.network.vclass, _dealt(self.members, for_type), -1)
            trips = self._typed(trips, self.members, member, "`fleet` can't be met")
            is_last = np.array(trips.extras.get(PARKED, pa.nulls(len(trips))).is_null())  # of its vehicle's legs
            for number, each in enumerate(self.members):
                self.vehicles[each.name or each.vclass] += int(np.sum(is_last & (member == number)))
        if has_their_types:
            trips = self._with_their_types(trips, for_member)
        if self.rerouting_share:
            reroutes = (for_rerouting < self.rerouting_share) & ~np.isin(trips.vclasses, ("pedestrian", "bicycle"))
            trips = replace(trips, extras=trips.extras | {REROUTING_COLUMN: pa.array(reroutes)})
        return self._with_speeds(trips, for_speed) if self.fixes_speeds else trips

    def adopt_types(self, trips: Trips) -> None:
        """Know the types that the route file of some `trips` defined too. The scenario's own come first."""
        self.adopted |= source_types(trips, self._of_the_scenario)
        self.types = {**self.adopted, **self._of_the_scenario}

    def _without_unknown_types(self, trips: Trips) -> Trips:
        """Let those of some `trips` whose type the scenario does not define have the usual one of their class."""
        if TYPE_COLUMN not in trips.extras:
            return trips
        named = trips.extras[TYPE_COLUMN].cast(pa.string())
        known = pc.if_else(pc.is_in(named, pa.array(list(self.types), pa.string())), named, None)
        self.tally["of_a_type_that_no_scenario_defines"] += known.null_count - named.null_count
        extras = {name: column for name, column in trips.extras.items() if name != TYPE_COLUMN}
        return replace(trips, extras=extras | ({TYPE_COLUMN: known} if known.null_count < len(known) else {}))

    def type_of_walker(self, person_id: str) -> str | None:
        """Give the user's type for the person with this `person_id`, if the scenario has any for pedestrians."""
        if "pedestrian" not in self.defaults:
            return None
        members = self._default_members("pedestrian")
        return members[int(_dealt(members, _chances([person_id])[-1])[0])].name

    def _default_members(self, vclass: str) -> list[VehicleType]:
        name = self.defaults[vclass]
        is_for_one_class = name == DEFAULT_TYPES.get(vclass) and vclass != "passenger"
        if is_for_one_class and any(each.vclass not in (vclass, "ignoring") for each in self.types[name]):
            raise TrajsimError(f'The scenario\'s {name} is of another class than our trips; give it vClass="{vclass}".')
        return self.types[name]

    def _with_their_types(self, trips: Trips, chance: Floats) -> Trips:
        """Give `trips` without a type the user's for their class, and those of a distribution one of its members."""
        pairs = list(zip(_types_of(trips), trips.vclasses, strict=True))
        numbers = {pair: number for number, pair in enumerate(dict.fromkeys(pairs))}
        which = np.array([numbers[pair] for pair in pairs])
        members: list[VehicleType] = []
        member = np.full(len(trips), -1)
        for (own, vclass), number in numbers.items():
            if some := self._default_members(vclass) if not own and vclass in self.defaults else self.types.get(own):
                member[which == number] = len(members) + _dealt(some, chance[which == number])
                members += [each._replace(vclass=vclass) if vclass == "pedestrian" else each for each in some]
        return self._typed(trips, members, member, "The scenario's types can't drive")

    def _with_speeds(self, trips: Trips, chance: Floats) -> Trips:
        theirs = _types_of(trips)
        names = np.array([own or type_id(vclass) for own, vclass in zip(theirs, trips.vclasses, strict=True)])
        factors = np.ones(len(trips))
        for name, first in zip(*np.unique(names, return_index=True), strict=True):
            kind = kind_named(self.types, name, trips.vclasses[first])
            factors[names == name] = speed_factors(kind, chance[names == name], self.deviation)
        return replace(trips, extras=trips.extras | {SPEED_COLUMN: pa.array(factors)})

    def _typed(self, trips: Trips, members: list[VehicleType], member: Ints, failure: str) -> Trips:
        """Give each of some `trips` its `member` of some `members`, unless that is -1, and a route for its class."""
        classes = trips.vclasses.copy()
        names = _types_of(trips)
        tables = [trips[member < 0]]
        for number, each in enumerate(members):
            is_chosen = member == number
            vclass = "passenger" if each.vclass == "ignoring" else each.vclass
            names[is_chosen] = each.name or None
            if members is not self.members and (each.vclass == "ignoring" or (classes[is_chosen] == vclass).all()):
                tables.append(trips[is_chosen])
                continue
            try:
                view = trips.network.view(vclass)
            except TrajsimError as error:
                known = f" The scenario's types are {', '.join(sorted(self.types)[:20])}." if self.types else ""
                raise TrajsimError(
                    f"{failure}: {str(error).partition(';')[0]}.{known} Correct it, or add `sumocfg`."
                ) from None
            if view.vclass == "pedestrian":
                raise TrajsimError("`fleet` holds vehicles, and pedestrian is none; remove it.")
            tables.append(trips_for_class(trips[is_chosen], view.vclass))
            self.tally.update(tables[-1].report)
            classes[is_chosen] = view.vclass
        mixed = Trips.concat(tables)[np.argsort(np.argsort(member, kind="stable"))]
        return replace(
            mixed,
            extras=trips.extras | {"vclass": pa.array(classes, pa.string()), TYPE_COLUMN: pa.array(names, pa.string())},
        )


def _types_of(trips: Trips) -> Array:
    """Give the user's type for each of some `trips`, or None."""
    return np.array(trips.extras.get(TYPE_COLUMN, pa.nulls(len(trips))).to_pylist(), object)


def _dealt(members: Sequence[VehicleType], chance: Floats) -> Ints:
    """Give the number of one of some `members` for each `chance`, in the proportions of their shares."""
    return np.searchsorted(np.cumsum([each.share for each in members])[:-1], chance, side="right")


def _chances(ids: Sequence[str]) -> list[Floats]:
    """Give some `ids` four numbers each from 0 to 1, for four independent choices."""
    numbers = np.array([_number_of(name) for name in ids], float)
    return [numbers * each % 1 for each in _IRRATIONALS]


def _number_of(trip_id: str) -> int:
    """Give a number for an id. Ids that count up get numbers that do, so that their shares come out closely."""
    stem, digits = re.fullmatch(r"(?s)(.*?)(\d{0,9})", trip_id).groups()  # type: ignore[union-attr]
    return zlib.crc32(stem.encode(errors="replace")) % 2**20 + int(digits or 0)
