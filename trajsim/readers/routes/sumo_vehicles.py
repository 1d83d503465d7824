"""The vehicles that a SUMO file names, as they are found, and the trips that they make."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import lazy_loader
import numpy as np
import pyarrow as pa

from trajsim._support import Ints, TrajsimError, clock, log
from trajsim.data import NOMINAL_DEPARTURE, Reading, Trips
from trajsim.network import RoadNetwork
from trajsim.readers.routes.drivable import drivable_trips
from trajsim.readers.routes.sumo_types import VehicleTypes

sumolib = lazy_loader.load("sumolib")  # every reader is loaded for every input, and few inputs need this

_MOST_VEHICLES = 10_000_000  # that flows and scales may expand to


def seconds(text: str) -> float:
    """Read the `text` of a time, which SUMO writes as seconds or as [D:]H:M:S."""
    parsed: float | None = sumolib.miscutils.parseTime(text)
    if parsed is None or not np.isfinite(parsed):
        raise ValueError(f"{text!r} is not a time")
    return parsed


def instants(time_s: np.ndarray, timezone: str) -> Ints:
    """Turn SUMO's `time_s` into milliseconds since 1970. Second 0 is a nominal Monday's midnight in `timezone`."""
    monday = NOMINAL_DEPARTURE.astype(np.int64) // clock.DAY_MS * clock.DAY_MS
    return np.asarray(clock.from_local(np.array([monday]), timezone) + np.rint(1000 * time_s).astype(np.int64))


def refuse_too_many(count: float) -> None:
    """Refuse a file that comes to a `count` of vehicles that no memory holds."""
    if count > _MOST_VEHICLES:
        raise TrajsimError(f"The flows come to over {_MOST_VEHICLES:,} vehicles; shorten them.")


class Vehicle(NamedTuple):
    name: str
    vtype: str
    depart_s: float
    edges: list[str]
    exit_s: list[float]  # after the departure; NaN where the file has none
    stops: Sequence[Mapping[str, str]] = ()


@dataclass
class Vehicles:
    """What a file holds."""

    found: list[Vehicle] = field(default_factory=list)
    types: VehicleTypes = field(default_factory=VehicleTypes)
    left_out: Counter[str] = field(default_factory=Counter)

    def trips(self, path: Path, network: RoadNetwork, chosen: Mapping[str, str], *, ends_only: bool = False) -> Trips:
        """Make trips of the vehicles.

        Args:
            path: Their file.
            network: Their network.
            chosen: The user's classes for some vehicle types.
            ends_only: Whether only the first and the last road of each matter.

        Returns:
            The trips whose routes their classes may drive.
        """
        own = self.types.defined_by_the_user()  # before any are added from the files beside this one
        default = "DEFAULT_VEHTYPE" if "DEFAULT_VEHTYPE" in own else ""
        vtypes = self.types.resolved([each.vtype.partition("@")[0] or default for each in self.found], path, chosen)
        copies = self.types.copies(vtypes)
        refuse_too_many(copies.sum())
        self.left_out["removed by its type's scale"] += int(np.sum(copies == 0))
        rows = np.repeat(np.arange(len(copies)), copies)
        vehicles = [self.found[row] for row in rows.tolist()]
        class_of = {name: self.types.class_of(name, chosen) or network.vclass for name in set(vtypes)}
        trips = drivable_trips(
            network,
            pa.array([vehicle.name for vehicle in vehicles], pa.string()),
            instants(np.array([vehicle.depart_s for vehicle in vehicles]), network.timezone),
            pa.array([vehicle.edges for vehicle in vehicles], pa.list_(pa.string())),
            np.array([time for vehicle in vehicles for time in vehicle.exit_s]),
            self.left_out,
            str(path),
            np.array([class_of[name] for name in vtypes[rows]], object),
            ends_only=ends_only,
            types=self.types.users_own(vtypes[rows], own),
        )
        if undefined := sorted(self.types.undefined(class_of) - chosen.keys()):
            log.warning("No file defines the vehicle type %r, so it is taken as %s.", undefined[0], network.vclass)
            counts = Counter(vtypes)
            trips.report[f"undefined_types_taken_as_{network.vclass}"] = {name: counts[name] for name in undefined}
        if stops := sum(len(vehicle.stops) for vehicle in vehicles):
            trips.report["stops_left_out"] = stops
        provenance, is_simulated = self.types.provenance(class_of)
        used = sorted(own & class_of.keys() & self.types.types.keys())
        reading = Reading(
            is_simulated=is_simulated,
            has_lost_its_people=not is_simulated,
            has_lost_its_stops=stops > 0,
            vehicle_types=tuple(self.types.definition(name, class_of[name]) for name in used),
        )
        return replace(trips, provenance=provenance, reading=reading)
