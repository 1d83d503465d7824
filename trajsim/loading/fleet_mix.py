"""Which vehicle drives each trip: a mix of classes or of the user's types, alike in files and live."""

import re
import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from trajsim._support import Floats, TrajsimError
from trajsim.data import Trips
from trajsim.loading.options import VehicleOptions
from trajsim.loading.speed_factors import speed_factors
from trajsim.models.other_class import trips_for_class
from trajsim.readers.routes.sumo_types import VehicleType

TYPE_COLUMN = "sumo_type"  # of trips that have one of the user's types
REROUTING_COLUMN = "reroutes"
SPEED_COLUMN = "speed_factor"
_IRRATIONALS = ((5**0.5 - 1) / 2, 2**0.5 - 1, 3**0.5 - 1)


def type_id(vclass: str) -> str:
    """Return the id of our vehicle type for the class `vclass`."""
    return f"trajsim_{vclass}"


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


class FleetMix:
    """Shares the trips of the main class among the fleet of some `options`, which may name the user's `types`.

    A trip's id decides its vehicle, so that it gets the same one whichever other trips there are.
    The `settings` are those of the user's scenario.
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
        self.types = types
        self.fixes_speeds = bool(settings.get("route-files"))
        self.deviation = float(settings.get("default.speeddev") or -1)
        self.rerouting_share = options.rerouting_share
        self.tally = Counter[str]()
        self.vehicles = Counter[str]()

    def __call__(self, trips: Trips) -> Trips:
        """Give each of some `trips` its vehicle. One that may not drive its route gets another."""
        if not (self.members or self.rerouting_share or self.fixes_speeds) or not len(trips):
            return trips
        numbers = np.array([_number_of(name) for name in trips.trip_id.to_pylist()], float)
        for_type, for_rerouting, for_speed = (numbers * each % 1 for each in _IRRATIONALS)
        if self.members:
            trips = self._typed(trips, for_type)
        if self.rerouting_share:
            reroutes = (for_rerouting < self.rerouting_share) & ~np.isin(trips.vclasses, ("pedestrian", "bicycle"))
            trips = replace(trips, extras=trips.extras | {REROUTING_COLUMN: pa.array(reroutes)})
        return self._with_speeds(trips, for_speed) if self.fixes_speeds else trips

    def _with_speeds(self, trips: Trips, chance: Floats) -> Trips:
        theirs = trips.extras.get(TYPE_COLUMN, pa.nulls(len(trips), pa.string())).to_pylist()
        names = np.array([own or type_id(vclass) for own, vclass in zip(theirs, trips.vclasses, strict=True)])
        factors = np.ones(len(trips))
        for name, first in zip(*np.unique(names, return_index=True), strict=True):
            kind = self.types.get(name, [VehicleType(name, trips.vclasses[first], 1.0)])[0]
            factors[names == name] = speed_factors(kind, chance[names == name], self.deviation)
        return replace(trips, extras=trips.extras | {SPEED_COLUMN: pa.array(factors)})

    def _typed(self, trips: Trips, chance: Floats) -> Trips:
        network = trips.network
        member = np.searchsorted(np.cumsum([each.share for each in self.members])[:-1], chance, side="right")
        member[trips.vclasses != network.vclass] = -1
        classes = trips.vclasses.copy()
        names = np.full(len(trips), None, object)
        tables = [trips[member < 0]]
        for number, each in enumerate(self.members):
            try:
                view = network.view("passenger" if each.vclass == "ignoring" else each.vclass)
            except TrajsimError as error:
                known = f" The scenario's types are {', '.join(sorted(self.types)[:20])}." if self.types else ""
                raise TrajsimError(
                    f"`fleet` can't be met: {str(error).partition(';')[0]}.{known} Correct it, or add `sumocfg`."
                ) from None
            if view.vclass == "pedestrian":
                raise TrajsimError("`fleet` holds vehicles, and pedestrian is none; remove it.")
            tables.append(trips_for_class(trips[member == number], view.vclass))
            self.tally.update(tables[-1].report)
            self.vehicles[each.name or each.vclass] += len(tables[-1])
            classes[member == number] = view.vclass
            names[member == number] = each.name or None
        mixed = Trips.concat(tables)[np.argsort(np.argsort(member, kind="stable"))]
        return replace(
            mixed,
            extras=trips.extras | {"vclass": pa.array(classes, pa.string()), TYPE_COLUMN: pa.array(names, pa.string())},
        )


def _number_of(trip_id: str) -> int:
    """Give a number for an id. Ids that count up get numbers that do, so that their shares come out closely."""
    stem, digits = re.fullmatch(r"(?s)(.*?)(\d{0,9})", trip_id).groups()  # type: ignore[union-attr]
    return zlib.crc32(stem.encode(errors="replace")) % 2**20 + int(digits or 0)
