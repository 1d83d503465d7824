"""The vehicles that a user's scenario has of its own, as the queue model needs them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, gather_rows
from trajsim._support.sumo_programs import seconds_of
from trajsim.data import Trips
from trajsim.loading.fleet_mix import FleetMix
from trajsim.loading.options import VehicleOptions
from trajsim.loading.sumo_configuration import is_on, seconds_in
from trajsim.models.other_class import trips_for_class
from trajsim.network import RoadNetwork
from trajsim.readers.routes.drivable import NO_VEHICLE
from trajsim.readers.routes.sumo_routes import SumoRouteReader
from trajsim.readers.routes.sumo_types import VehicleType, scaled_copies
from trajsim.readers.routes.sumo_vehicles import instants

STOPS = ("busStop", "trainStop", "containerStop", "chargingStation")


class OwnTraffic(NamedTuple):
    """Trips whose departures count from SUMO's second 0, and how long they block each of their roads at stops."""

    trips: Trips | None
    dwell_s: Floats
    is_whole: bool = True  # or else some vehicles are in a form that only SUMO can route

    @classmethod
    def read(
        cls,
        files: Sequence[Path],
        network: RoadNetwork,
        types: Mapping[str, list[VehicleType]],
        settings: Mapping[str, str],
        stop_lanes: Mapping[str, str],
    ) -> "OwnTraffic":
        """Read the vehicles of a scenario. Those that name only their ends take the fastest way.

        Args:
            files: Its route files and additional files.
            network: The network.
            types: Its vehicle types.
            settings: Its settings.
            stop_lanes: The lane of each place at which vehicles stop.

        Returns:
            The traffic.
        """
        parts = []
        stops: dict[str, Sequence[Mapping[str, str]]] = {}
        is_whole = True
        for path in files:
            vehicles = SumoRouteReader.vehicles_in(path)
            is_whole &= not (+vehicles.left_out).keys() - {NO_VEHICLE}
            if vehicles.found:
                for other in files:
                    if other != path and vehicles.types.undefined(each.vtype for each in vehicles.found):
                        vehicles.types.read(other)
                stops |= {each.name: each.stops for each in vehicles.found if each.stops}
                trips = vehicles.trips(path, network, {}, ends_only=True)
                parts += [trips_for_class(trips[trips.vclasses == each], each) for each in sorted(set(trips.vclasses))]
        if not parts:
            return cls(None, np.empty(0), is_whole)
        trips = FleetMix(VehicleOptions(), types, {})(Trips.concat(parts).sorted())
        trips = replace(trips, depart_ms=trips.depart_ms - instants(np.zeros(1), trips.timezone))
        copies = scaled_copies(len(trips), float(settings.get("scale", 1)))
        copies *= trips.depart_ms >= 1000 * (seconds_in(settings, "begin") or 0)
        trips = trips[np.repeat(np.arange(len(trips)), copies)]
        dwell_s = np.zeros(len(trips.edges))
        for row, name in enumerate(trips.trip_id.to_pylist()):
            for stop in stops.get(name, ()):
                lane = next((stop_lanes.get(stop[kind], "") for kind in STOPS if kind in stop), stop.get("lane", ""))
                edge = stop.get("edge") or lane.rpartition("_")[0]
                if edge in (route := trips.route(row)) and not is_on(stop, "parking"):
                    dwell_s[trips.offsets[row] + route.index(edge)] += seconds_of(stop.get("duration", "0"))
        return cls(trips, dwell_s, is_whole)

    def within(self, zero_ms: int, end_s: float) -> "OwnTraffic":
        """Give the trips that depart before `end_s`, in a run whose second 0 is the instant `zero_ms`."""
        if self.trips is None:
            return self
        rows = np.flatnonzero(self.trips.depart_ms < 1000 * end_s)
        trips = replace(self.trips, depart_ms=zero_ms + self.trips.depart_ms)[rows]
        return self._replace(trips=trips, dwell_s=gather_rows(self.dwell_s, self.trips.offsets, rows))
